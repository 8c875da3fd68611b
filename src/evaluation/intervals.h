#pragma once

#include <cmath>
#include <span>

#include "common/json.h"

namespace stitch {

struct Mean {
  double sum = 0;
  int64_t count = 0;

  void add(const Mean& more) {
    sum += more.sum;
    count += more.count;
  }
  void add(double value) { add({value, 1}); }
  /// NaN without values, which is null in JSON.
  double value() const { return sum / static_cast<double>(count); }
};

/// A mean with its 95% interval. What too few values leave unknown is NaN, and null in JSON.
struct Estimate {
  double value = NAN;
  double low = NAN;
  double high = NAN;
};
void to_json(Json& json, const Estimate& estimate);

/// Of values from 0 to 1, by Wilson's interval. No such values vary more than a coin does, so it errs on the
/// wide side.
Estimate mean_of_shares(std::span<const double> shares);

/// By Student's t.
Estimate mean_of_values(std::span<const double> values);

}  // namespace stitch
