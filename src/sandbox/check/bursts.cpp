#include "sandbox/check/bursts.h"

#include <algorithm>
#include <cmath>

#include "common/log.h"
#include "common/stopwatch.h"
#include "sandbox/check/checks.h"
#include "sandbox/feedback.h"

namespace stitch {
namespace {

constexpr double kBurstMs = 8;

constexpr double kNoiseMs = 0.012;
constexpr double kNoiseShare = 0.04;
constexpr double kMostForgivenShare = 0.15;  // Any program can say that its outputs were copied.

constexpr int kLeastBursts = 3;  // Before a time is raised.
constexpr double kBudgetSeconds = 0.25;

/// Whether the samples of an output differ between these calls.
bool differs(const std::string& name, const std::vector<CallResults>& calls) {
  return std::ranges::any_of(
      calls, [&](const CallResults& results) { return results.sample.at(name) != calls[0].sample.at(name); });
}

}  // namespace

std::optional<BurstKind> BurstKind::of(const std::vector<CallResults>& checked,
                                       const std::vector<CallResults>& timed) {
  const CallResults& own = checked.front();
  const auto is_alike = [&](const CallResults& results) { return same_shapes(own, results); };
  if (!std::ranges::all_of(timed, is_alike)) return BurstKind{.varies = true, .waits = true};
  if (total_bytes(own.outputs) == 0) return std::nullopt;

  const bool can_compare = checked.size() > 1 && std::ranges::all_of(checked, is_alike);
  BurstKind kind;
  bool has_any = false;
  for (const Layout& layout : own.outputs) {
    if (layout.device == "cuda") {
      has_any |= layout.size() > 0;
      continue;
    }
    // Each timed call is sampled at other places, so those differ even in a constant, unless it is small.
    const bool is_whole = std::ssize(timed[0].sample.at(layout.name)) == layout.size();
    if (differs(layout.name, is_whole || !can_compare ? timed : checked)) {
      has_any = kind.waits = true;
    } else {
      kind.ignored.push_back(layout.name);
    }
  }
  return has_any ? kind : BurstKind{.waits = true};  // The samples may have missed what changes.
}

int64_t BurstKind::host_bytes(const CallResults& results) const {
  int64_t bytes = 0;
  for (const Layout& layout : results.outputs) {
    if (layout.device != "cuda" && std::ranges::count(ignored, layout.name) == 0) bytes += layout.bytes;
  }
  return bytes;
}

void to_json(Json& json, const BurstKind& kind) {
  json = {{"varies", kind.varies}, {"waits", kind.waits}, {"ignored", kind.ignored}};
}

int BurstPlan::calls_for(double ms) const {
  return static_cast<int>(std::min(std::ceil(kBurstMs / ms), 1.0 * most_calls));
}

void bound_by_bursts(Timing& timing, const BurstPlan& plan, const TimeBurst& time_burst) {
  double least_ms = INFINITY;
  const Stopwatch watch;
  for (int bursts = 0; bursts < BurstPlan::kMostBursts && least_ms > timing.ms; ++bursts) {
    if (bursts >= kLeastBursts && std::isfinite(least_ms) && watch.seconds() > kBudgetSeconds) break;
    const std::optional<BurstTime> burst = time_burst();
    if (!burst) continue;
    const double ms = burst->ms - plan.overhead_ms;
    log::debug("in a burst, a call of ", timing.ms, " ms took ", ms, burst->copied ? " with a copy" : "");
    const double noise_ms = std::min(kNoiseMs + kNoiseShare * ms, ms / 2);
    const double copy_ms = burst->copied ? std::min(noise_ms + plan.copy_ms, kMostForgivenShare * ms) : 0;
    least_ms = std::min(least_ms, ms - std::max(noise_ms, copy_ms));
  }
  if (!std::isfinite(least_ms)) throw tampering();
  timing.raise_to(least_ms);
}

}  // namespace stitch
