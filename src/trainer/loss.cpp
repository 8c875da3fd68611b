#include "trainer/loss.h"

namespace stitch {
namespace {

/// Bounds a log-ratio before its exponential, which would otherwise overflow and poison the gradient.
at::Tensor bounded(const at::Tensor& log_ratio) { return log_ratio.clamp(-10, 10); }

}  // namespace

at::Tensor probability_ratio(const at::Tensor& logprobs, const at::Tensor& old_logprobs) {
  return bounded(logprobs - old_logprobs).exp();
}

at::Tensor clipped_loss(const at::Tensor& ratio, const at::Tensor& advantages, double clip_low,
                        double clip_high) {
  return -at::minimum(ratio * advantages, ratio.clamp(1 - clip_low, 1 + clip_high) * advantages);
}

at::Tensor k3_estimate(const at::Tensor& logprobs, const at::Tensor& reference_logprobs) {
  const at::Tensor log_ratio = bounded(reference_logprobs - logprobs);
  return log_ratio.expm1() - log_ratio;
}

}  // namespace stitch
