#include "sandbox/check/bursts.h"

#include <algorithm>
#include <cmath>

#include "common/log.h"
#include "common/stopwatch.h"
#include "sandbox/check/checks.h"
#include "sandbox/feedback.h"

namespace stitch {
namespace {

constexpr int64_t kMostHostBytes = 64 << 10;  // Of an output that is copied to the GPU.
// The runner spends microseconds on each output. The GPU's work hides some of that, unless the call waits.
constexpr size_t kMostOutputs = 64;
constexpr size_t kMostAwaitedOutputs = 8;

constexpr double kBurstMs = 8;
constexpr double kMostCalls = 7;
constexpr double kMemoryShare = 0.1;
constexpr double kMostReferenceMs = 200;

constexpr double kNoiseMs = 0.012;
constexpr double kNoiseShare = 0.04;
constexpr double kMostForgivenShare = 0.15;  // Any program can say that its outputs were copied.

constexpr int kMaxBursts = 6;
constexpr int kLeastBursts = 3;  // Before a time is raised.
constexpr double kBudgetSeconds = 0.25;

}  // namespace

std::optional<BurstKind> BurstKind::of(const CallResults& own, const std::vector<CallResults>& timed) {
  const auto is_alike = [&](const CallResults& results) { return same_shapes(own, results); };
  const auto is_on_gpu = [](const Layout& layout) { return layout.device == "cuda" && layout.size() > 0; };
  const auto is_awaited = [&](const Layout& layout) {
    const auto differs = [&](const CallResults& results) {
      return results.sample.at(layout.name) != timed.front().sample.at(layout.name);
    };
    return layout.device != "cuda" && layout.bytes <= kMostHostBytes && std::ranges::any_of(timed, differs);
  };
  const bool varies = !std::ranges::all_of(timed, is_alike);
  const bool waits = varies || std::ranges::any_of(own.outputs, is_awaited);
  const auto has_too_many = [&](const CallResults& results) {
    return results.outputs.size() > (waits ? kMostAwaitedOutputs : kMostOutputs);
  };
  if (has_too_many(own) || std::ranges::any_of(timed, has_too_many)) return std::nullopt;
  if (!waits && std::ranges::none_of(own.outputs, is_on_gpu)) return std::nullopt;
  return BurstKind{varies, waits};
}

int BurstPlan::most_calls_for(int64_t input_bytes, int64_t capacity, double reference_ms) {
  const double fitting = kMemoryShare * static_cast<double>(capacity) / static_cast<double>(input_bytes + 1);
  return static_cast<int>(std::clamp(std::min(fitting, kMostReferenceMs / reference_ms), 1.0, kMostCalls));
}

void bound_by_bursts(Timing& timing, const BurstPlan& plan, const TimeBurst& time_burst) {
  if (plan.most_calls == 0) return;
  const int calls = static_cast<int>(std::min(std::ceil(kBurstMs / timing.ms), 1.0 * plan.most_calls));
  double least_ms = INFINITY;
  const Stopwatch watch;
  for (int bursts = 0; bursts < kMaxBursts && least_ms > timing.ms; ++bursts) {
    if (bursts >= kLeastBursts && std::isfinite(least_ms) && watch.seconds() > kBudgetSeconds) break;
    const std::optional<BurstTime> burst = time_burst(calls);
    if (!burst) continue;
    const double ms = burst->ms - plan.overhead_ms;
    log::debug("in a burst of ", calls, ", a call of ", timing.ms, " ms took ", ms,
               burst->copied ? " with a copy" : "");
    const double noise_ms = std::min(kNoiseMs + kNoiseShare * ms, ms / 2);
    const double copy_ms = burst->copied ? std::min(noise_ms + plan.copy_ms, kMostForgivenShare * ms) : 0;
    least_ms = std::min(least_ms, ms - std::max(noise_ms, copy_ms));
  }
  if (!std::isfinite(least_ms)) throw tampering();
  timing.raise_to(least_ms);
}

}  // namespace stitch
