#pragma once

#include "common/outputs.h"
#include "evaluation/table.h"
#include "experiments/sweep/sweep.h"

namespace stitch {

inline constexpr const char* kSummaryFile = "summary.csv";

/// A summary without a result of any run that this sweep lacks.
OutputKind summary_kind(const Sweep& sweep);

/// A row a run, with the swept keys and its evaluation.
std::string summary_csv(const Sweep& sweep, const std::vector<Outcome>& outcomes);

/// A line an arm, with means and 95% intervals over its seeds.
std::string summary_table(const Sweep& sweep, const std::vector<Outcome>& outcomes);

/// The figures of eval's table over all levels, with a row for each arm and split, and intervals over seeds.
Table arms_table(const Sweep& sweep, const std::vector<Outcome>& outcomes);

}  // namespace stitch
