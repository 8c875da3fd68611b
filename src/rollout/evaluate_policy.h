#pragma once

#include "evaluation/evaluation.h"

namespace stitch {

/// Samples eval.replies fresh replies to each prompt of eval.split, and scores them.
/// Only rank 0 gets the result.
std::optional<EvalResult> evaluate_policy(const Config& config);

}  // namespace stitch
