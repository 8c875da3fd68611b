#pragma once

// Both take logits [rows, vocabulary] and give float32 log-probabilities of the whole distribution at a
// temperature. Top-k and top-p only narrow the draw, so sampler and trainer agree.

#include <ATen/ATen.h>

namespace stitch {

/// A value for each token.
struct TokenScores {
  at::Tensor logprobs;
  at::Tensor entropies;
};

/// With `differentiate`, the logits are replaced by the derivatives of the targets' log-probabilities.
TokenScores score_logits(const at::Tensor& logits, const at::Tensor& targets, double temperature,
                         bool differentiate);

struct DrawSettings {
  double temperature = 1;
  int64_t top_k = 0;  ///< 0: all.
  double top_p = 1;   ///< Of those, the fewest that hold this much of their probability.
};

/// Whether our kernel draws so from bf16 on a GPU. The plain twin needs far more memory.
bool has_draw_kernel(int64_t top_k);

/// Writes an int32 token and its log-probability for each row. `uniforms`, in [0, 1), decide, unless the
/// int32 `forced` is not negative. Nothing here waits for the device, so a CUDA graph can capture it.
void draw_tokens(const at::Tensor& logits, const DrawSettings& settings, const at::Tensor& uniforms,
                 const at::Tensor& forced, const at::Tensor& tokens, const at::Tensor& logprobs);

}  // namespace stitch
