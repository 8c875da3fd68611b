#pragma once

#include <atomic>
#include <set>

#include "sandbox/baseline.h"
#include "sandbox/calibration.h"
#include "sandbox/devices.h"
#include "sandbox/machine.h"

namespace stitch {

/// One run of a task, from a fresh process to its baseline.
class ReferenceRun {
 public:
  /// Returns once there is room for `bytes` of host memory, which it has then added to the counter.
  using Admission = std::function<void(std::atomic<int64_t>& held, int64_t bytes)>;

  struct Setting {
    Machine& machine;
    const std::string& source;
    const Rules& rules;
    const Admission& admit;
    std::atomic<int64_t>& memory_bytes;  ///< Of the host's, that the run holds.
  };

  /// Leaves out the variations of these numbers.
  ReferenceRun(Setting setting, Process& process, Devices::Seat& seat, std::set<size_t> refused);

  /// Leaves the seat leased. Throws Failure if the task fails or is unsound.
  Baseline complete();
  /// The number of the variation that it had reached. The task's own draw is 0, and those of timed calls
  /// follow the last.
  size_t variation() const { return variation_; }

 private:
  void work_on_host();
  void construct();
  std::shared_ptr<const StoredInputs> draw_inputs(uint32_t seed, bool on_device);
  MemoryFile store_tensors(int64_t bytes);
  void run_as_kernelbench();
  void run_strictly();
  /// Fills in the draw's results, and returns what the process says of the values that it keeps.
  Json run_on(Draw& draw);
  std::pair<Draw, Calibration> run_variation(const Variation& variation);
  /// Returns the kind of the timed calls' variation.
  std::string begin_timing();
  void take_baseline_time();

  /// Each step has the whole time limit, since drawing gigabytes on the host is slow.
  void begin_step(size_t variation = 0);
  Json call(const std::string& operation, const Json& arguments = Json::object(), int file = -1);

  Setting setting_;
  const Rules& rules_ = setting_.rules;
  const SandboxOptions& options_ = setting_.machine.options();
  Process& process_;
  Devices::Seat& seat_;
  std::set<size_t> refused_;
  size_t variation_ = 0;

  std::vector<uint32_t> seeds_;
  std::vector<std::shared_ptr<const StoredInputs>> inputs_;  ///< One for each seed.
  int64_t stored_bytes_ = 0;
  int64_t parameter_bytes_ = 0;
  Baseline baseline_;
};

}  // namespace stitch
