#include "model/layers/logits.h"

#include "model/layers/fused.h"

namespace stitch {
namespace {

at::Tensor log_distribution(const at::Tensor& logits, double temperature) {
  return logits.to(at::kFloat).div(temperature).log_softmax(1);
}

kernels::Logits describe(const at::Tensor& logits, double temperature) {
  return {logits.data_ptr(), fused::size(logits, 0), fused::size(logits, 1), static_cast<float>(temperature)};
}

at::Tensor plain_draw(const at::Tensor& logprobs, const at::Tensor& uniforms, int64_t top_k, double top_p) {
  at::Tensor shortlist = logprobs;
  at::Tensor tokens;  // Undefined while the shortlist is the vocabulary, in its own order.
  if (top_k > 0) {
    std::tie(shortlist, tokens) = logprobs.topk(std::min(top_k, logprobs.size(1)), 1);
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

}  // namespace

TokenScores score_logits(const at::Tensor& logits, const at::Tensor& targets, double temperature,
                         bool differentiate) {
  if (fused::is_half(logits)) {
    const auto floats = [&] {
      return logits.new_empty({logits.size(0)}, logits.options().dtype(at::kFloat));
    };
    TokenScores scores{floats(), floats()};
    fused::run(kernels::score_logits, describe(logits, temperature), targets.data_ptr<int64_t>(),
               scores.logprobs.data_ptr<float>(), scores.entropies.data_ptr<float>(), differentiate);
    return scores;
  }
  const at::Tensor places = targets.unsqueeze(1);
  const at::Tensor logs = log_distribution(logits, temperature);
  const at::Tensor shares = logs.exp();
  TokenScores scores{logs.gather(1, places).squeeze(1), {}};
  scores.entropies = -logs.mul_(shares).sum(1);
  if (differentiate) {
    logits.copy_(
        shares.neg_().scatter_add_(1, places, at::ones_like(places, shares.options())).div_(temperature));
  }
  return scores;
}

bool has_draw_kernel(int64_t top_k) { return top_k > 0 && top_k <= kernels::kMaxTopK; }

void draw_tokens(const at::Tensor& logits, const DrawSettings& settings, const at::Tensor& uniforms,
                 const at::Tensor& forced, const at::Tensor& tokens, const at::Tensor& logprobs) {
  const auto& [temperature, top_k, top_p] = settings;
  if (fused::is_half(logits) && has_draw_kernel(top_k)) {
    const kernels::Draw draw{uniforms.data_ptr<float>(), forced.data_ptr<int>(), static_cast<int>(top_k),
                             static_cast<float>(top_p),  tokens.data_ptr<int>(), logprobs.data_ptr<float>()};
    return fused::run(kernels::draw, describe(logits, temperature), draw);
  }
  const at::Tensor logs = log_distribution(logits, temperature);
  const at::Tensor chosen = at::where(forced < 0, plain_draw(logs, uniforms, top_k, top_p), forced);
  tokens.copy_(chosen);
  logprobs.copy_(logs.gather(1, chosen.unsqueeze(1)).squeeze(1));
}

}  // namespace stitch
