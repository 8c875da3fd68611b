#include "sandbox/measure/free_memory.h"

#include <algorithm>
#include <array>
#include <thread>

#include "common/log.h"

namespace stitch {
namespace {

constexpr int64_t kFairMultiple = 4;
constexpr int64_t kFairExtraBytes = int64_t{2} << 30U;
constexpr double kProbeSeconds = 120;
constexpr int kMaxWaits = 4;
constexpr auto kFirstWait = std::chrono::milliseconds(500);

/// The number that follows `name` at the start of a line; 0 if there is none.
int64_t entry(const std::string& text, const std::string& name) {
  const size_t at = ("\n" + text).find("\n" + name);
  return at == std::string::npos ? 0 : std::stoll(text.substr(at + name.size()));
}

/// The two versions of control groups.
struct Hierarchy {
  const char* controller;  ///< As /proc/self/cgroup has it.
  const char* folder;
  const char* limit;
  const char* own;     ///< The entries of memory.stat that the kernel cannot drop,
  const char* shared;  ///< unlike cached files.
};
constexpr std::array<Hierarchy, 2> kHierarchies{
    {{"", "sys/fs/cgroup", "memory.max", "anon ", "shmem "},
     {"memory", "sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss ", "total_shmem "}}};

void apply_limits(const fs::path& root, const Hierarchy& hierarchy, fs::path group, MemoryBytes& memory) {
  for (group = group.relative_path();; group = group.parent_path()) {
    const fs::path folder = root / hierarchy.folder / group;
    const std::string text =
        fs::exists(folder / hierarchy.limit) ? read_file(folder / hierarchy.limit) : "max";
    if (!text.starts_with("max") && fs::exists(folder / "memory.stat")) {
      const int64_t limit = std::stoll(text);
      const std::string use = read_file(folder / "memory.stat");
      memory.total = std::min(memory.total, limit);
      memory.free = std::min(memory.free, limit - entry(use, hierarchy.own) - entry(use, hierarchy.shared));
    }
    if (group.empty()) return;
  }
}

}  // namespace

bool has_room_for(const MemoryBytes& memory, int64_t bytes) {
  const auto [free, total] = memory;
  return free > 0 && free >= std::min(kFairMultiple * bytes + kFairExtraBytes, total - total / 10);
}

MemoryBytes host_memory(const fs::path& root) {
  const std::string machine = read_file(root / "proc/meminfo");
  MemoryBytes memory{entry(machine, "MemAvailable:") * 1024, entry(machine, "MemTotal:") * 1024};
  if (!fs::exists(root / "proc/self/cgroup")) return memory;
  for (const std::string& line : split(read_file(root / "proc/self/cgroup"), '\n')) {
    const std::vector<std::string> fields = split(line, ':');
    for (const Hierarchy& hierarchy : kHierarchies) {
      if (fields.size() == 3 && fields[1] == hierarchy.controller)
        apply_limits(root, hierarchy, fields[2], memory);
    }
  }
  return memory;
}

MemoryBytes gpu_memory(Machine& machine, Devices::Reservation& reservation) {
  const std::string gpu = reservation.gpu().name;
  try {
    Process probe(machine.python(), machine.launch("probe", gpu, kProbeSeconds));
    reservation.schedule(probe);
    const Json bytes = probe.call(op::kGpuMemory);
    return {bytes.at(0), bytes.at(1)};
  } catch (const Failure& failure) {
    log::debug("there is no room for a context on GPU ", gpu, ": ", failure.feedback);
    return {};
  }
}

void require_working_gpu(Machine& machine, Devices::Reservation& reservation, const Failure& failure) {
  for (const bool alone : {false, true}) {  // Beside others it may only lack room.
    if (!alone && !machine.can_share_gpus()) continue;
    reservation.lease({.alone = alone, .bytes = kContextBytes});
    const bool works = !reservation.holds_gpu() || gpu_memory(machine, reservation).total > 0;
    reservation.release();
    if (works) return;
  }
  reservation.set_aside();
  throw Failure{Status::infra_error,
                cat("GPU ", reservation.gpu().name, " does not work. ", failure.feedback)};
}

void require_enough_memory(Devices::Reservation& reservation, const CallOperation& call) {
  if (!reservation.shares_gpu() || call(op::kGpuUse, Json::object(), -1).at("shortages") == 0) return;
  reservation.blame_others_for({Status::runtime_error, "It went on with less.", Shortage::device});
}

bool MemoryBackoff::is_spent() const { return waits_ == kMaxWaits; }

void MemoryBackoff::wait(const std::string& symptom) {
  if (is_spent()) {
    throw Failure{Status::infra_error, "Too little of the machine's memory is free. " + symptom};
  }
  std::this_thread::sleep_for(kFirstWait * (1 << waits_++));
}

}  // namespace stitch
