#pragma once

#include <deque>

#include "rollout/collector.h"

namespace stitch {

/// A step's round, which may have been sampled some steps before.
struct StepRound {
  Round round;
  int64_t sampled_in = 0;  ///< The step.
  int64_t skipped = 0;     ///< Prompts that were too long.
};

/// The next steps' rounds, in order. A checkpoint keeps their prompts and tokens, and they are scored again.
using Backlog = std::deque<StepRound>;

/// The rounds without their rollouts, and a table of those.
std::pair<Json, at::Tensor> store_backlog(const Backlog& backlog, int64_t route_width);
Backlog resume_backlog(const Json& rounds, const at::Tensor& table, Collector& collector);

}  // namespace stitch
