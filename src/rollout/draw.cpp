#include "rollout/draw.h"

namespace stitch {

at::Tensor draw_tokens(const at::Tensor& logprobs, const at::Tensor& uniforms, int64_t top_k, double top_p) {
  at::Tensor shortlist = logprobs;
  at::Tensor tokens;  // Undefined while the shortlist is the vocabulary, in its own order.
  if (top_k > 0 && top_k < logprobs.size(1)) {
    std::tie(shortlist, tokens) = logprobs.topk(top_k, 1);
  } else if (top_p < 1) {
    std::tie(shortlist, tokens) = logprobs.sort(1, /*descending=*/true);
  }
  at::Tensor shares = shortlist.softmax(1);
  if (top_p < 1) shares = shares * (shares.cumsum(1) - shares < top_p);
  const at::Tensor running = shares.cumsum(1);
  const at::Tensor threshold = uniforms.unsqueeze(1) * running.narrow(1, -1, 1);
  // The first that passes. A GPU's running sum is not exactly flat over excluded tokens, hence the shares.
  const at::Tensor place =
      at::logical_and(running > threshold, shares > 0).to(at::kByte).argmax(1, /*keepdim=*/true);
  return (tokens.defined() ? tokens.gather(1, place) : place).squeeze(1);
}

}  // namespace stitch
