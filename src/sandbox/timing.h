#pragma once

#include <functional>
#include <vector>

#include "sandbox/rules.h"

namespace stitch {

/// A model's time, in milliseconds.
struct Timing {
  double ms = 0;
  double low_ms = 0;  ///< With `high_ms`, a 95% interval.
  double high_ms = 0;
  int calls = 0;

  /// With the interval between two of the sorted times, which assumes nothing of their distribution.
  static Timing of_median(std::vector<double> times);
  static Timing of_mean(const std::vector<double>& times);
};

/// The sample's standard deviation over its mean.
double coefficient_of_variation(const std::vector<double>& values);

/// An operation of a reference's or a candidate's process.
using Operation = std::function<Json(const std::string& name, const Json& arguments)>;

struct CallCounts {
  int wanted = 0;  ///< Even if the interval is tight before, as far as the budget goes.
  int most = Rules::kMaxCalls;
};

/// Warms a model up, and times calls until the rules are content. Throws Failure at impossible times.
Timing take_timing(const Rules& rules, const Operation& call, CallCounts counts = {});

}  // namespace stitch
