#pragma once

// trainer: the steps of GRPO and of the warm start, their losses and optimiser, and the export of the result.

#include "config/config.h"

namespace stitch {

/// Trains the Coder with GRPO, into run.dir.
void train_grpo(const Config& config);

/// Throws UserError at whatever would stop train_grpo before it loads a model's weights or starts a worker.
void check_training(const Config& config);

}  // namespace stitch
