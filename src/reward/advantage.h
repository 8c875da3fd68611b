#pragma once

#include <optional>
#include <vector>

#include "sandbox/verdict.h"

namespace stitch {

/// The advantage of each reply of one prompt: (reward - mean) / max(sample deviation, floor).
/// A reply without a reward gets none and does not count; if the judge failed on one, none gets any.
std::vector<std::optional<double>> advantages(const std::vector<Verdict>& group, double deviation_floor);

}  // namespace stitch
