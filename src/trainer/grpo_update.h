#pragma once

#include "config/config.h"
#include "model/logprobs.h"
#include "model/policy.h"
#include "reward/group.h"
#include "trainer/optimiser.h"

namespace stitch {

/// GRPO's update of a policy. The policy as it is at construction stays the reference for the KL term.
class GrpoUpdate {
 public:
  GrpoUpdate(const Policy& policy, const Config& config);

  /// One optimiser step for each mini-batch of groups, on the samples that have an advantage. Returns the
  /// update's fields of metrics.jsonl. Every rank must call this with all the groups, and takes its share.
  Json apply(const std::vector<Group>& groups, Optimiser& optimiser, Collective& ranks) const;

 private:
  struct MiniBatch;

  MiniBatch prepare(std::span<const Group* const> groups, const Launch& launch) const;
  /// A micro-batch's loss. It adds to the sums behind the metrics.
  at::Tensor loss(const MiniBatch& batch, int64_t first_token, const TokenScores& scores,
                  const at::Tensor& sums) const;

  const Policy& policy_;
  TrainOptions options_;
  double temperature_;
  int64_t max_reply_tokens_;
  std::optional<double> importance_cap_;
  std::optional<Weights> reference_;  ///< Absent when train.kl is 0.
};

}  // namespace stitch
