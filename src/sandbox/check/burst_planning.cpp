#include "sandbox/check/burst_planning.h"

#include <algorithm>

#include "common/log.h"

namespace stitch {
namespace {

constexpr double kMostCalls = 7;
constexpr double kMemoryShare = 0.1;
constexpr double kMostReferenceMs = 200;

// The runner spends microseconds on each output. Where there are more, that would hold up a second call.
constexpr int64_t kFewOutputs = 8;
constexpr double kNotingMs = 0.008;  // For each further one whose shape changes, with its copy.
constexpr double kWakingMs = 0.01;   // A host's wait ends later where the GPU comes from another context.
constexpr double kHostSlack = 0.5;   // The host's work varies with its load.

/// What a call that has waited for the GPU is forgiven, since that stands idle while its outputs are handled.
double handling_ms(const BurstKind& kind, int64_t outputs, double collecting_ms, double upload_ms) {
  if (!kind.waits) return 0;
  const double ms = std::max(collecting_ms, upload_ms);  // The reference's outputs may be pinned.
  const double noting_ms = kNotingMs * static_cast<double>(std::max<int64_t>(outputs - kFewOutputs, 0));
  return kWakingMs + (1 + kHostSlack) * ms + (kind.varies ? noting_ms : 0);
}

/// The referee keeps each call's inputs on the GPU, and makes each call too.
int most_calls_of(const Baseline& baseline, int64_t capacity) {
  const auto bytes = static_cast<double>(baseline.draws.front().inputs->file.size() + 1);
  const double fitting = kMemoryShare * static_cast<double>(capacity) / bytes;
  return static_cast<int>(
      std::clamp(std::min(fitting, kMostReferenceMs / baseline.timing.ms), 1.0, kMostCalls));
}

/// Whether one fits. The candidate keeps no draw of the inputs meanwhile, so the referee's adds nothing.
bool plan_light_referee(Baseline& baseline, int64_t capacity, const CallOperation& reference) {
  const Json& variation = baseline.timed.arguments.front().at("variation");
  const int64_t copies =
      (baseline.bursts.kind.varies ? 2 : 1) * total_bytes(baseline.draws.front().results.outputs);
  const int64_t peak = baseline.gpu_peak_bytes + copies +
                       reference(op::kVariationBytes, {{"variation", variation}}, -1).get<int64_t>();
  if (!fits_with_margin(2 * kContextBytes + peak, capacity)) return false;
  baseline.gpu_peak_bytes = kContextBytes + peak;
  for (int i = 0; i < BurstPlan::kMostBursts; ++i) {
    Json call = secret_call(baseline.timed.kind);
    call["kind"] = baseline.bursts.kind;
    baseline.bursts.expected_calls.push_back({{"variation", call.at("variation")},
                                              {"expected", reference(op::kExpectInBurst, call, -1)},
                                              {"varies", baseline.bursts.kind.varies}});
  }
  return true;
}

}  // namespace

void plan_bursts(Baseline& baseline, const Rates& rates, int64_t capacity, const CallOperation& reference) {
  baseline.gpu_peak_bytes = reference(op::kGpuUse, Json::object(), -1).at("peak");
  std::vector<CallResults> checked;
  checked.reserve(baseline.draws.size());
  for (const Draw& draw : baseline.draws) checked.push_back(draw.results);
  const std::optional<BurstKind> kind = BurstKind::of(checked, baseline.timed.results);
  if (!kind) return;
  BurstPlan& plan = baseline.bursts;
  plan.kind = *kind;

  int64_t outputs = 0;
  std::vector<double> host_bytes;
  for (const CallResults& results : baseline.timed.results) {
    outputs = std::max(outputs, std::ssize(results.outputs));
    host_bytes.push_back(static_cast<double>(kind->host_bytes(results)));
  }
  double upload_ms = 0;
  if (const auto [least, most] = std::ranges::minmax(host_bytes); most > 0) {
    const Json link = reference(op::kTimeLink, Json::object(), -1);
    baseline.download_ms = 1e3 * least / link.at("down").get<double>();
    upload_ms = 1e3 * most / link.at("up").get<double>();
  }
  if (!baseline.has_referee && !plan_light_referee(baseline, capacity, reference)) return;

  const Json overhead = reference(op::kBurstOverhead,
                                  {{"variation", baseline.timed.arguments.front().at("variation")},
                                   {"count", TimedCalls::kSampledElements},
                                   {"outputs", outputs},
                                   {"kind", *kind}},
                                  -1);
  plan.most_calls = baseline.has_referee && outputs <= kFewOutputs ? most_calls_of(baseline, capacity) : 1;
  plan.overhead_ms = overhead.at("work").get<double>() + rates.switches_ms +
                     handling_ms(*kind, outputs, overhead.at("collecting"), upload_ms);
  plan.copy_ms = 2e3 * static_cast<double>(total_bytes(checked.front().outputs)) / rates.bytes_per_s;
  log::debug("a burst's overhead is ", plan.overhead_ms, " ms: ", overhead.dump(), ", upload ", upload_ms);
}

}  // namespace stitch
