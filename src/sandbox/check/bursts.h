#pragma once

// What a candidate says of its own time is bounded from outside: the referee times a burst of its calls, each
// on inputs that it reveals once its clock runs. See python/stitch/runner/bursts.py.

#include <optional>
#include <set>

#include "sandbox/measure/call_results.h"
#include "sandbox/measure/timing.h"

namespace stitch {

struct BurstKind {
  bool varies = false;            ///< The outputs' shapes depend on the inputs.
  bool waits = false;             ///< Those or outputs on the host do, so a call must wait for the GPU.
  std::set<std::string> ignored;  ///< Outputs on the host that do not. The others are uploaded.

  /// From the results of a task's checked calls, which share their sample's places, and of its timed ones.
  /// Nothing if all outputs are empty.
  static std::optional<BurstKind> of(const std::vector<CallResults>& checked,
                                     const std::vector<CallResults>& timed);
  /// Of the outputs that are uploaded.
  int64_t host_bytes(const CallResults& results) const;
  bool operator==(const BurstKind&) const = default;
};
void to_json(Json& json, const BurstKind& kind);

/// How long a task's bursts can be, and what is no part of a call's time in one.
struct BurstPlan {
  static constexpr int kMostBursts = 6;

  int most_calls = 0;      ///< 0 if it can have none.
  double overhead_ms = 0;  ///< The referee's own work, the switches between contexts, and any uploads.
  double copy_ms = 0;      ///< Of the outputs.
  BurstKind kind;
  std::vector<Json> expected_calls;  ///< For a LightReferee, one for each burst.

  /// In the bursts of a program whose call takes this long.
  int calls_for(double ms) const;
};

struct BurstTime {
  double ms = 0;        ///< Of the median call, by the referee's clock.
  bool copied = false;  ///< The candidate says that its outputs had to be copied to the referee.
};
/// Times one burst; nothing if its calls could not be checked.
using TimeBurst = std::function<std::optional<BurstTime>()>;

/// Raises the time to nearly what a call takes in the quickest of a few bursts. Throws Failure if none could
/// be checked.
void bound_by_bursts(Timing& timing, const BurstPlan& plan, const TimeBurst& time_burst);

}  // namespace stitch
