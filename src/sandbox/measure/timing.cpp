#include "sandbox/measure/timing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "common/random.h"
#include "common/stopwatch.h"
#include "sandbox/feedback.h"

namespace stitch {
namespace {

constexpr double kTail = 0.025;
constexpr double kTightWidth = 0.02;  // Of the interval, relative to the time.

constexpr double kLeastMs = 1e-5;
constexpr double kMostMs = 1e12;

/// How many of `count` sorted times, at each end, lie outside the median's interval. The number of times
/// below the true median is binomial.
size_t outside_count(size_t count) {
  double chance = std::exp2(-static_cast<double>(count));
  double total = chance;
  for (size_t outside = 0;; ++outside) {
    chance *= static_cast<double>(count - outside) / static_cast<double>(outside + 1);
    total += chance;
    if (total > kTail) return outside;
  }
}

double mean_of(const std::vector<double>& values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

}  // namespace

void Timing::raise_to(double least_ms) {
  for (double* time : {&ms, &low_ms, &high_ms}) *time = std::max(*time, least_ms);
}

Timing Timing::of_median(std::vector<double> times) {
  std::ranges::sort(times);
  const size_t count = times.size();
  const size_t outside = outside_count(count);
  return {(times[(count - 1) / 2] + times[count / 2]) / 2, times[outside], times[count - 1 - outside],
          static_cast<int>(count)};
}

Timing Timing::of_mean(const std::vector<double>& times) {
  const auto count = static_cast<double>(times.size());
  const double mean = mean_of(times);
  const double margin = kNormal95 * mean * coefficient_of_variation(times) / std::sqrt(count);
  return {mean, std::max(mean - margin, kLeastMs), mean + margin, static_cast<int>(count)};
}

double coefficient_of_variation(const std::vector<double>& values) {
  const double mean = mean_of(values);
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / std::max(static_cast<double>(values.size()) - 1, 1.0)) / mean;
}

Timing take_timing(const TimingRules& rules, const CallOperation& call, CallCounts counts) {
  const bool autograd = rules.autograd;
  if (counts.warm_ups > 0) call(op::kWarmUp, {{"autograd", autograd}, {"calls", counts.warm_ups}}, -1);
  const Stopwatch watch;
  std::vector<double> times;
  for (int more = std::min(rules.min_calls, counts.most);;) {
    const std::vector<double> round = call(op::kTime, {{"autograd", autograd}, {"calls", more}}, -1);
    if (std::ssize(round) != more) throw tampering();
    for (const double ms : round) {
      if (ms < 0 || ms > kMostMs) throw tampering();
      times.push_back(std::max(ms, kLeastMs));
    }
    const Timing timing = rules.summarise(times);
    const double affordable = timing.calls * (rules.budget_s / watch.seconds() - 1);
    more = std::min(timing.calls / 2, counts.most - timing.calls);
    if (affordable < more) more = static_cast<int>(affordable);
    const bool tight = timing.high_ms - timing.low_ms <= kTightWidth * timing.ms;
    if (more <= 0 || (tight && timing.calls >= counts.wanted)) return timing;
  }
}

}  // namespace stitch
