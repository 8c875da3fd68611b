#pragma once

#include "config/config.h"

namespace stitch {

/// Trains the Coder on the replies of sft.data, into run.dir.
void train_sft(const Config& config);

}  // namespace stitch
