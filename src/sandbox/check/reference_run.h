#pragma once

#include <atomic>
#include <set>

#include "sandbox/check/baseline.h"
#include "sandbox/machine.h"
#include "sandbox/measure/devices.h"

namespace stitch {

/// One run of a task, from a fresh process to its baseline. A profile fills in the steps.
class ReferenceRun {
 public:
  /// Returns once there is room for `bytes` of host memory, which it has then added to the counter.
  using Admission = std::function<void(std::atomic<int64_t>& held, int64_t bytes)>;

  struct Setting {
    Machine& machine;
    const std::string& source;
    const Rules& rules;
    uint64_t task;  ///< Its number on a GPU.
    const Admission& admit;
    std::atomic<int64_t>& memory_bytes;  ///< Of the host's, that the run holds.
    Process& process;
    Devices::Reservation& reservation;
    std::set<size_t> refused;  ///< The numbers of the variations to leave out.
    size_t weight_scheme = 0;  ///< The number of its choice of weights. Earlier ones left it unsound.
    bool signs = true;         ///< Whether some elements of its learnt scales may be negative.
  };

  explicit ReferenceRun(Setting setting) : setting_(std::move(setting)) {}
  virtual ~ReferenceRun() = default;

  /// Leaves the reservation leased. Throws Failure if the task fails or is unsound, and Disturbed.
  Baseline complete();
  /// The number of the variation that it had reached. The task's own draw is 0, and those of timed calls
  /// follow the last.
  size_t variation() const { return variation_; }
  /// The choice of weights with which a task that came out constant or unstable is worth running next.
  virtual std::optional<size_t> next_weight_scheme() const { return std::nullopt; }

  /// Whether it has made some negative, which may be why the task failed.
  bool has_signs() const { return has_signs_; }

 protected:
  bool has_signs_ = false;
  /// Once the task is loaded. Throws Failure at a setting of its own that the profile does not allow.
  virtual void check_task() {}
  virtual void construct() = 0;
  /// With the model on the device, fills in the baseline's draws, timing and trace.
  virtual void measure() = 0;

  void work_on_host();
  void take_device();
  std::shared_ptr<const StoredInputs> draw_inputs(uint32_t seed, bool on_device);
  MemoryFile store_tensors(int64_t bytes);

  /// Fills in the draw's results, and returns what the process says of the values that it keeps.
  Json run_on(Draw& draw);

  /// Each step has the whole time limit, since drawing gigabytes on the host is slow.
  void begin_step(size_t variation = 0);
  Json call(Operation operation, const Json& arguments = Json::object(), int file = -1);
  CallOperation caller() {
    return [this](Operation name, const Json& given, int file) { return call(name, given, file); };
  }

  Setting setting_;
  const Rules& rules_ = setting_.rules;
  const SandboxOptions& options_ = setting_.machine.options();
  Process& process_ = setting_.process;
  Devices::Reservation& reservation_ = setting_.reservation;
  size_t variation_ = 0;

  std::vector<uint32_t> seeds_;
  std::vector<std::shared_ptr<const StoredInputs>> inputs_;  ///< One for each seed.
  int64_t input_bytes_ = 0;                                  ///< An estimate, of one draw.
  int64_t stored_bytes_ = 0;

  Baseline baseline_;
};

}  // namespace stitch
