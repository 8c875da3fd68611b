#pragma once

// sandbox/measure: GPUs and their leases, timing, and what traces and profilers show.

#include <functional>
#include <vector>

#include "common/json.h"
#include "sandbox/jail/operations.h"

namespace stitch {

/// A model's time, in milliseconds.
struct Timing {
  double ms = 0;
  double low_ms = 0;  ///< With `high_ms`, a 95% interval.
  double high_ms = 0;
  int calls = 0;

  /// Where something else shows that it cannot be less.
  void raise_to(double least_ms);

  /// With the interval between two of the sorted times, which assumes nothing of their distribution.
  static Timing of_median(std::vector<double> times);
  static Timing of_mean(const std::vector<double>& times);
};

/// The sample's standard deviation over its mean.
double coefficient_of_variation(const std::vector<double>& values);

/// An operation of a reference's or a candidate's process.
using CallOperation = std::function<Json(Operation name, const Json& arguments, int file)>;

/// How a profile times a model.
struct TimingRules {
  static constexpr int kWarmUps = 3;
  static constexpr int kMaxCalls = 100;

  int min_calls = 0;
  double budget_s = 0;  ///< For further ones.
  bool autograd = false;
  std::function<Timing(const std::vector<double>& times)> summarise;
};

struct CallCounts {
  int wanted = 0;  ///< Even if the interval is tight before, as far as the budget goes.
  int most = TimingRules::kMaxCalls;
  int warm_ups = TimingRules::kWarmUps;
};

/// Warms a model up, and times calls until the rules are content. Throws Failure at impossible times.
Timing take_timing(const TimingRules& rules, const CallOperation& call, CallCounts counts = {});

}  // namespace stitch
