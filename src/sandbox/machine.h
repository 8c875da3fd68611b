#pragma once

#include <string>
#include <vector>

#include "sandbox/jail/process.h"
#include "sandbox/measure/devices.h"

namespace stitch {

/// The most that a device was seen to do.
struct Rates {
  double bytes_per_s = 0;
  double flops_per_s = 0;
  double switches_ms = 0;  ///< To another context and back, where GPUs are shared.
};

/// The target, its devices, and what a process needs in order to work on them.
class Machine {
 public:
  /// Throws UserError if the options cannot work here.
  /// With `build_only` no GPU is needed or used, and the target auto is cuda wherever there is nvcc.
  Machine(const SandboxOptions& options, bool build_only);

  const SandboxOptions& options() const { return options_; }
  WarmPython& python() { return python_; }

  bool cuda() const { return cuda_; }
  /// "cuda" or "cpu", which is also PyTorch's name for the device.
  std::string target() const { return cuda() ? "cuda" : "cpu"; }
  /// How many candidates are in progress at once.
  int jobs() const;
  /// And how many of them may build.
  int builds() const { return builds_; }
  /// Whether jobs can be side by side on a GPU, and lend its memory to each other.
  bool can_share_gpus() const { return gpu_bytes_ > 0; }
  int64_t gpu_bytes() const { return gpu_bytes_; }
  const std::vector<Gpu>& gpus() const { return gpus_; }
  /// The GPUs' compute capability, such as "9.0".
  const std::string& architecture() const { return architecture_; }
  const std::string& hardware() const { return hardware_; }
  const std::string& processor() const { return processor_; }
  const Rates& rates() const { return rates_; }
  /// What counts the operators of timed calls; empty if Stitch was built for another release of PyTorch.
  const std::string& census_library() const { return census_library_; }

  /// The mean bytes a second of a GPU now, over long enough for other programs to have their turns.
  double copy_rate(const std::string& gpu);

  /// How to start a process that sees the GPU `gpu`, or none if that is empty.
  ProcessSpec launch(const std::string& role, const std::string& gpu, double seconds) const;
  /// Throws Error if processes work on the host's disk, and that is nearly full. `launch` does too.
  void require_scratch_space() const;

 private:
  void choose_gpus(bool required);
  void measure_rates();
  void try_sharing(Process& probe, const Gpu& gpu);

  SandboxOptions options_;
  int builds_;
  WarmPython python_;
  Jail jail_;
  Environment environment_;
  bool cuda_ = false;
  std::vector<Gpu> gpus_;
  std::string architecture_ = "9.0";  ///< Without a GPU, CUDA sources still get as far as a run.
  std::string processor_;
  std::string hardware_;
  Rates rates_;
  int64_t gpu_bytes_ = 0;  ///< 0 unless they can be shared.
  std::string census_library_;
};

}  // namespace stitch
