#pragma once

// Timing under strict: every timed call gets inputs that are new, and a sample of its output is checked.

#include "sandbox/check/checks.h"
#include "sandbox/check/rules.h"
#include "sandbox/measure/timing.h"

namespace stitch {

/// The reference's timed calls, which each candidate repeats.
struct TimedCalls {
  std::vector<Json> arguments;
  std::vector<CallResults> results;
  std::vector<Tolerances> tolerances;
  double overhead_ms = 0;  ///< What a call takes by our clock, beyond the time that it reports.
  double sampling_ms = 0;  ///< The part of that which follows the call.
};

/// Adds its calls to `calls`, without their tolerances. Each has a new variation of this kind.
Timing time_reference(const Rules& rules, const CallOperation& call, const std::string& kind,
                      TimedCalls& calls);

/// Throws Failure if a call gives a wrong result. The time is never much less than our own clock has seen.
Timing time_candidate(const Rules& rules, const CallOperation& call, const TimedCalls& reference);

/// Throws Failure unless `actual` is right for the reference's timed call of this number.
void check_timed_call(const TimedCalls& reference, size_t number, const CallResults& actual);

}  // namespace stitch
