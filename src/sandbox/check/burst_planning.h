#pragma once

#include "sandbox/check/baseline.h"

namespace stitch {

/// Fills in a task's `bursts` and `download_ms`, once its reference has been timed and while nothing else
/// runs on the GPU. `capacity` is the GPU's room, or 0 where its processes cannot share memory.
void plan_bursts(Baseline& baseline, const Rates& rates, int64_t capacity, const CallOperation& reference);

}  // namespace stitch
