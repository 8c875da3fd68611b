#pragma once

#include "evaluation/table.h"

namespace stitch {

/// The chief figures of what eval prints, with a row for each split and level. With `other_profile`, each
/// figure has a column for both profiles.
Table results_table(const Json& summary);

/// What they were measured under, and what they leave out, in a few lines.
std::string results_notes(const Json& summary);

/// The values of its rates and speedups, by names such as held_out/level1/pass@4 and
/// held_out/all/eager/fast_1.
Json flat_results(const Json& summary);

}  // namespace stitch
