#pragma once

#include "config/config.h"

namespace stitch {

/// Trains the Coder with GRPO, into run.dir.
void train_grpo(const Config& config);

}  // namespace stitch
