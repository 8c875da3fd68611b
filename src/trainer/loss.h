#pragma once

#include <ATen/ATen.h>

/// The parts of GRPO's loss, as pure functions of tensors with a value for each token.
namespace stitch {

/// The new policy's probability over the old one's.
at::Tensor probability_ratio(const at::Tensor& logprobs, const at::Tensor& old_logprobs);

/// The negated clipped objective: -min(ratio A, clip(ratio, 1 - low, 1 + high) A).
at::Tensor clipped_loss(const at::Tensor& ratio, const at::Tensor& advantages, double clip_low,
                        double clip_high);

/// The k3 estimate of KL(policy || reference): exp(d) - d - 1, where d is the reference's log-probability
/// minus the policy's.
at::Tensor k3_estimate(const at::Tensor& logprobs, const at::Tensor& reference_logprobs);

}  // namespace stitch
