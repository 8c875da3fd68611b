#include "distributed/launch.h"

#include <array>
#include <charconv>
#include <climits>

#include "common/error.h"
#include "common/http.h"

namespace stitch {

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  checked(gethostname(name.data(), name.size() - 1), "read the host's name");
  return name.data();
}

Launch detect_launch(const VariableLookup& variables) {
  const auto text = [&](const std::string& name) {
    const auto value = variables(name);
    if (!value) throw UserError("this job has several ranks, so the environment must set ", name);
    return *value;
  };
  const auto number = [&](const std::string& name) {
    const std::string digits = text(name);
    int value = -1;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, value).ptr != end || value < 0) {
      throw UserError("the environment's ", name, " must be a whole number, found \"", digits, "\"");
    }
    return value;
  };
  const auto placed = [&](Launcher launcher, const char* rank, const char* size, const char* local_rank,
                          const char* local_size) {
    if (number(size) == 1) return Launch{};
    Launch launch{launcher, number(rank), number(size), number(local_rank), host_name()};
    if (launch.rank >= launch.size) throw UserError("the environment's ", rank, " must be below its ", size);
    if (launcher != Launcher::mpirun) {
      launch.store_host = text("MASTER_ADDR");
      launch.store_port = number("MASTER_PORT");
    }
    launch.is_on_one_node =
        variables(local_size) ? variables(local_size) == variables(size) : is_loopback(launch.store_host);
    return launch;
  };

  if (variables("RANK") && variables("WORLD_SIZE")) {
    Launch launch = placed(Launcher::torchrun, "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE");
    launch.node = variables("GROUP_RANK").value_or(launch.node);
    launch.store_is_running = variables("TORCHELASTIC_USE_AGENT_STORE") == "True";
    return launch;
  }
  if (variables("OMPI_COMM_WORLD_SIZE")) {
    return placed(Launcher::mpirun, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                  "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE");
  }
  // SLURM_NTASKS will not do: a batch script has it too, and runs alone.
  if (variables("SLURM_STEP_NUM_TASKS")) {
    return placed(Launcher::slurm, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID",
                  "SLURM_STEP_TASKS_PER_NODE");
  }
  return {};
}

}  // namespace stitch
