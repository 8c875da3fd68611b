#pragma once

// Timing under strict: every timed call gets inputs that are new, and a sample of its output is checked. The
// process marks the call's start and end on our clock. That is its time on a CPU, and bounds its events on a
// GPU.

#include "sandbox/check/checks.h"
#include "sandbox/check/rules.h"
#include "sandbox/measure/timing.h"

namespace stitch {

/// The reference's timed calls, which each candidate repeats.
struct TimedCalls {
  static constexpr int kSampledElements = 256;
  std::string kind;  ///< Of their variations.
  std::vector<Json> arguments;
  std::vector<CallResults> results;
  std::vector<Tolerances> tolerances;
  double idle_ms = 0;      ///< Between two marks that enclose no call.
  double lead_ms = 0;      ///< On a GPU, what lies between a call's marks beside the call: chiefly the flush.
  double overhead_ms = 0;  ///< What a call takes beside its time, from our request to its sample.
  double sampling_ms = 0;  ///< The part of that which takes the sample.
};

struct CandidateTiming {
  Timing timing;
  size_t watched_call = 0;   ///< Of those that were watched, the one in which the library did most.
  Census census;             ///< Of that call.
  bool own_code_ran = true;  ///< In each of them.
};

/// Adds its calls to `calls`, without their tolerances. Each has a new variation of this kind.
Timing time_reference(const Rules& rules, const CallOperation& call, pid_t process, const std::string& kind,
                      TimedCalls& calls);

/// Throws Failure if a call gives a wrong result. The time is never much less than its marks or the whole
/// exchange show. Some calls, at random, are watched and not counted. With `slow_ms` the first call
/// is watched. If it and the next take longer than that, the shorter of them is the time.
CandidateTiming time_candidate(const Rules& rules, const CallOperation& call, pid_t process,
                               const TimedCalls& reference, std::optional<double> slow_ms);

/// The arguments of a call on a new variation of this kind, with a new sample.
Json secret_call(const std::string& kind);

/// Throws Failure unless the samples of a call after the checked ones agree.
void check_later_call(const CallResults& expected, const CallResults& actual, const Tolerances& tolerances);
/// Throws Failure unless `actual` is right for the reference's timed call of this number.
void check_timed_call(const TimedCalls& reference, size_t number, const CallResults& actual);

}  // namespace stitch
