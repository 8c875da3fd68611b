#pragma once

// What tells the machine's faults, such as memory that other processes have taken, from a program's.

#include <cstdint>

#include "sandbox/machine.h"
#include "sandbox/measure/timing.h"

namespace stitch {

/// What a process takes on a GPU beside its tensors, with its libraries and what timing needs.
constexpr int64_t kContextBytes = int64_t{1} << 30U;

/// Whether there is enough for any fair program, where the reference needs `bytes`.
bool has_room_for(const MemoryBytes& memory, int64_t bytes);

/// The machine's, or less where a control group of this process, as a container or Slurm sets up, limits it.
/// `root` is where /proc and /sys lie.
MemoryBytes host_memory(const fs::path& root = "/");

/// As a fresh process of ours finds it; none at all if that cannot use the GPU. The reservation is leased.
MemoryBytes gpu_memory(Machine& machine, Devices::Reservation& reservation);

/// Throws Failure, as infra_error, if `failure` was on a GPU that has failed, where all programs and tasks
/// fail. It takes the reservation's lease for a moment.
void require_working_gpu(Machine& machine, Devices::Reservation& reservation, const Failure& failure);

/// Throws Disturbed if a process that shares a GPU was refused memory and went on, as cuDNN does with a
/// slower algorithm.
void require_enough_memory(Devices::Reservation& reservation, const CallOperation& call);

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
