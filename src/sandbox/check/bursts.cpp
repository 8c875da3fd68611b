#include "sandbox/check/bursts.h"

#include <algorithm>
#include <cmath>

#include "common/log.h"
#include "common/stopwatch.h"
#include "sandbox/feedback.h"

namespace stitch {
namespace {

constexpr double kBurstMs = 8;  // Long beside the two switches between contexts.
constexpr double kMostCalls = 32;
constexpr double kMemoryShare = 0.1;
constexpr double kMostReferenceMs = 200;  // The referee makes each call too.

// Measured on an H200. No program escapes the switches. An honest one also takes a while to make its first
// launch and to see its end, which is forgiven as far as that stays a small share.
constexpr double kSwitchesMs = 0.33;
constexpr double kLatencyMs = 0.6;
constexpr double kLatencyShare = 0.09;
constexpr double kNoiseShare = 0.02;

constexpr int kMaxBursts = 6;
constexpr int kLeastBursts = 3;  // Before a time is raised.
constexpr double kBudgetSeconds = 0.25;

}  // namespace

BurstPlan BurstPlan::measure(const CallOperation& call, int64_t bytes, int64_t capacity,
                             double reference_ms) {
  const double most = std::min(kMemoryShare * static_cast<double>(capacity) / static_cast<double>(bytes),
                               kMostReferenceMs / reference_ms);
  BurstPlan plan{.most_calls = static_cast<int>(std::clamp(most, 1.0, kMostCalls))};
  const auto overhead_ms = [&](int calls) -> double {
    return call(op::kBurstOverhead, {{"calls", calls}, {"count", kSampledElements}}, -1);
  };
  plan.first_overhead_ms = overhead_ms(1);
  if (plan.most_calls > 1)
    plan.further_overhead_ms =
        (overhead_ms(plan.most_calls) - plan.first_overhead_ms) / (plan.most_calls - 1);
  return plan;
}

void bound_by_bursts(Timing& timing, const BurstPlan& plan, const TimeBurst& time_burst) {
  if (plan.most_calls == 0) return;
  const int calls = static_cast<int>(std::min(std::ceil(kBurstMs / timing.ms), 1.0 * plan.most_calls));
  const double overhead_ms = kSwitchesMs + plan.first_overhead_ms + (calls - 1) * plan.further_overhead_ms;
  double least_ms = INFINITY;
  const Stopwatch watch;
  for (int bursts = 0; bursts < kMaxBursts && least_ms > timing.ms; ++bursts) {
    if (bursts >= kLeastBursts && std::isfinite(least_ms) && watch.seconds() > kBudgetSeconds) break;
    const std::optional<double> ms = time_burst(calls);
    if (!ms) continue;
    log::debug("a burst of ", calls, " calls took ", *ms, " - ", overhead_ms, " ms, against ",
               calls * timing.ms);
    const double net_ms = *ms - overhead_ms;
    const double forgiven_ms = std::min(kLatencyMs, kLatencyShare * net_ms) + kNoiseShare * net_ms;
    least_ms = std::min(least_ms, (net_ms - forgiven_ms) / calls);
  }
  if (!std::isfinite(least_ms)) throw tampering();
  timing.raise_to(least_ms);
}

}  // namespace stitch
