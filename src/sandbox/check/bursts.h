#pragma once

// What a candidate says of its own time is bounded from outside: the referee times a burst of its calls, on
// inputs that it reveals once its clock runs. python/stitch/runner/bursts.py has both sides.

#include <optional>

#include "sandbox/measure/timing.h"

namespace stitch {

/// How long a task's bursts can be, and what the referee's own work adds to them.
struct BurstPlan {
  static constexpr int kSampledElements = 256;

  int most_calls = 0;  ///< 0 if it can have none.
  double first_overhead_ms = 0;
  double further_overhead_ms = 0;  ///< Of each call after the first.

  /// Measures a reference's process, on a quiet GPU. A call has `bytes` of inputs and outputs,
  /// and the GPU has room for `capacity`.
  static BurstPlan measure(const CallOperation& call, int64_t bytes, int64_t capacity, double reference_ms);
};

/// The milliseconds of a burst of so many calls, by the referee's clock; nothing if it could not be checked.
using TimeBurst = std::function<std::optional<double>(int calls)>;

/// Raises the time to nearly what a call takes in the quickest of a few bursts. Throws Failure if none could
/// be checked.
void bound_by_bursts(Timing& timing, const BurstPlan& plan, const TimeBurst& time_burst);

}  // namespace stitch
