#pragma once

#include "experiments/report/arms.h"
#include "experiments/report/chart.h"

namespace stitch {

struct Curves {
  /// By the sections of data/report/charts.json.
  std::map<std::string, std::vector<Chart>> charts;
  /// The metrics that got no chart for that reason.
  std::vector<std::string> always_zero;
};

/// A point is a mean over `window` steps; with 0, over as few as keep a line within 250 points.
Curves curves_of(const std::vector<Arm>& arms, int64_t window);

}  // namespace stitch
