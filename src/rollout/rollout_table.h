#pragma once

#include <ATen/ATen.h>

#include "reward/group.h"

/// Rollouts as one float32 tensor, in which they travel between ranks and into checkpoints. It has a row for
/// each reply token of each sample in turn: the token, its log-probability, whether it was forced, and any
/// routes.
namespace stitch {

/// A sample without a rollout gives as many rows of zeros as it has `tokens`, so the ranks' tables add up.
at::Tensor rollout_table(const std::vector<Group>& groups, int64_t route_width);

/// Gives each sample its rollout, from a table on the host and its `tokens` and `cut_off`.
void take_rollouts(std::vector<Group>& groups, const at::Tensor& table);

/// Gives each sample its reply and rollout, which one rank has. `sum` adds a tensor on the host up over the
/// ranks.
void exchange_replies(std::vector<Group>& groups, int64_t route_width,
                      const std::function<at::Tensor(const at::Tensor&)>& sum);

}  // namespace stitch
