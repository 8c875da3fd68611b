#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/resources.h"

namespace stitch {

enum class Launcher { none, torchrun, mpirun, slurm };

/// This process's place in a job.
struct Launch {
  Launcher launcher = Launcher::none;
  int rank = 0;
  int size = 1;
  int local_rank = 0;  ///< Among the ranks on this node.
  std::string node;    ///< Equal for the ranks on one node.

  // Where the ranks' key-value store is. mpirun needs none.
  std::string store_host;
  int store_port = 0;
  bool store_is_running = false;  ///< The launcher serves it; otherwise rank 0 does.
  bool is_on_one_node = false;    ///< Then nothing listens beyond loopback.
};

using VariableLookup = std::function<std::optional<std::string>(const std::string& name)>;

/// Looks for torchrun's variables, then OpenMPI's, then Slurm's; with none, the process is alone.
Launch detect_launch(const VariableLookup& variables = environment);

std::string host_name();

}  // namespace stitch
