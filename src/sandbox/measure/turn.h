#pragma once

#include "sandbox/machine.h"

namespace stitch {

/// While this lives, nothing else runs on a job's GPU. It does nothing unless the job shares one.
class GpuTurn {
 public:
  /// `witness` gives a reference's process, which tells whether the GPU is quiet. It is called with the
  /// resident locked. Throws Disturbed if the GPU stays busy.
  GpuTurn(const Machine& machine, Devices::Reservation& reservation, const std::function<Process&()>& witness,
          const Process* candidate = nullptr);
  GpuTurn(const GpuTurn&) = delete;
  GpuTurn& operator=(const GpuTurn&) = delete;
  ~GpuTurn();

  /// After a measurement. Throws Disturbed if the GPU has become busy meanwhile.
  void confirm() const;

 private:
  bool is_quiet() const;

  const Machine& machine_;
  Devices::Reservation& reservation_;
  Process* witness_ = nullptr;
  std::optional<Turns::Turn> turn_;
  std::unique_lock<std::recursive_mutex> resident_;
  Stopwatch watch_;
};

}  // namespace stitch
