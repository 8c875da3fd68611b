#pragma once

#include "trainer/bench/speed.h"

namespace stitch {

/// `stitch bench decode --replay`: the model is made to write real programs, with drafts and without.
Json bench_replay(const Config& config, const SpeedOptions& options);

}  // namespace stitch
