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

/// Whether the output of this number, which `own` has, is another in any of the calls, or differs between
/// them.
bool changes(const CallResults& own, size_t number, const std::vector<CallResults>& calls) {
  const Layout& layout = own.outputs[number];
  const auto is_other = [&](const CallResults& results) {
    return number >= results.outputs.size() || results.outputs[number].name != layout.name ||
           results.outputs[number].shape != layout.shape;
  };
  const auto differs = [&](const CallResults& results) {
    return results.sample.at(layout.name) != calls[0].sample.at(layout.name);
  };
  return std::ranges::any_of(calls, is_other) || std::ranges::any_of(calls, differs);
}

}  // namespace

std::optional<BurstKind> BurstKind::of(const std::vector<CallResults>& checked,
                                       const std::vector<CallResults>& timed) {
  const CallResults& own = checked.front();
  const bool varies =
      !std::ranges::all_of(timed, [&](const auto& results) { return same_shapes(own, results); });
  if (!varies && total_bytes(own.outputs) == 0) return std::nullopt;

  BurstKind kind{.varies = varies, .waits = varies};
  bool has_any = varies;
  for (size_t i = 0; i < own.outputs.size(); ++i) {
    const Layout& layout = own.outputs[i];
    if (layout.device == "cuda") {
      has_any |= layout.size() > 0;
      continue;
    }
    // Each timed call is sampled at other places, so those differ even in a constant, unless it is small.
    const auto sample = timed[0].sample.find(layout.name);
    const bool is_large = sample != timed[0].sample.end() && std::ssize(sample->second) < layout.size();
    if (changes(own, i, is_large && checked.size() > 1 ? checked : timed)) {
      has_any = kind.waits = true;
    } else {
      kind.ignored.insert(layout.name);
    }
  }
  return has_any ? kind : BurstKind{.waits = true};  // The samples may have missed what changes.
}

int64_t BurstKind::host_bytes(const CallResults& results) const {
  int64_t bytes = 0;
  for (const Layout& layout : results.outputs) {
    if (layout.device != "cuda" && !ignored.contains(layout.name)) bytes += layout.bytes;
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
