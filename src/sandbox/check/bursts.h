#pragma once

// What a candidate says of its own time is bounded from outside: the referee times a burst of its calls, each
// on inputs that it reveals once its clock runs. See python/stitch/runner/bursts.py.

#include <optional>

#include "sandbox/measure/call_results.h"
#include "sandbox/measure/timing.h"

namespace stitch {

struct BurstKind {
  bool varies = false;  ///< The outputs' shapes depend on the inputs.
  bool waits = false;   ///< Those or small outputs on the host do, so a call must wait for the GPU.

  /// From the results of a task's own inputs and of its timed calls. Nothing if a burst could not check them,
  /// or if their number would inflate an honest time.
  static std::optional<BurstKind> of(const CallResults& own, const std::vector<CallResults>& timed);
  bool operator==(const BurstKind&) const = default;
};

/// How long a task's bursts can be, and what is no part of a call's time in one.
struct BurstPlan {
  int most_calls = 0;      ///< 0 if it can have none.
  double overhead_ms = 0;  ///< The referee's own work, and the switches between contexts.
  double copy_ms = 0;      ///< Of the outputs.
  BurstKind kind;

  /// The referee keeps each call's `input_bytes` on a GPU with room for `capacity`, and makes each call too.
  static int most_calls_for(int64_t input_bytes, int64_t capacity, double reference_ms);
};

struct BurstTime {
  double ms = 0;        ///< Of the median call, by the referee's clock.
  bool copied = false;  ///< The candidate says that its outputs had to be copied to the referee.
};
/// Times a burst of so many calls; nothing if they could not be checked.
using TimeBurst = std::function<std::optional<BurstTime>(int calls)>;

/// Raises the time to nearly what a call takes in the quickest of a few bursts. Throws Failure if none could
/// be checked.
void bound_by_bursts(Timing& timing, const BurstPlan& plan, const TimeBurst& time_burst);

}  // namespace stitch
