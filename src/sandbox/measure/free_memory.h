#pragma once

// What tells the machine's faults, such as memory that other processes have taken, from a program's.

#include <cstdint>

#include "sandbox/machine.h"

namespace stitch {

struct Memory {
  int64_t free = 0;
  int64_t total = 0;

  /// Whether there is enough for any fair program, where the reference needs `bytes`.
  bool has_room_for(int64_t bytes) const;
};

/// The machine's, or less where a control group of this process, as a container or Slurm sets up, limits it.
/// `root` is where /proc and /sys lie.
Memory host_memory(const fs::path& root = "/");

/// As a fresh process of ours finds it; none at all if that cannot use the GPU.
Memory gpu_memory(Machine& machine, const std::string& gpu);

/// Throws Failure, as infra_error, if `failure` was on a GPU that has failed, where all programs and tasks
/// fail. It takes the reservation's lease for a moment.
void require_working_gpu(Machine& machine, Devices::Reservation& reservation, const Failure& failure);

/// Gives other processes time to hand memory back.
class MemoryBackoff {
 public:
  /// Sleeps, longer each time. Throws Failure, as infra_error, once it has waited enough.
  void wait(const std::string& symptom);
  bool is_spent() const;

 private:
  int waits_ = 0;
};

}  // namespace stitch
