#pragma once

#include "experiments/report/arms.h"

namespace stitch {

/// What eval printed for a run, with its `source`: that of its sweep, or else of the latest `stitch eval
/// RUN`, or else of its latest evaluation in training. Null if it has none.
Json stored_evaluation(const fs::path& run);

/// A row for each arm, way of evaluating, split and level. Its figures are means over its runs, with
/// intervals over those, or over the tasks where there is one run.
Json results_of(const std::vector<Arm>& arms);

}  // namespace stitch
