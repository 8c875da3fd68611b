#pragma once

#include "config/config.h"

namespace stitch {

/// `stitch doctor --collectives`, as a rank of a job. It sums known values among all ranks and among each
/// kind of group that training uses, and rank 0 prints what that takes. Throws Error if a sum is wrong.
void check_collectives(const Config& config);

}  // namespace stitch
