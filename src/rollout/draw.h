#pragma once

#include <ATen/ATen.h>

namespace stitch {

/// One token a row from log-probabilities [rows, vocabulary]: among the `top_k` likeliest (0: all), and
/// of those the fewest that hold `top_p` of their probability. `uniforms` [rows], in [0, 1), decide.
/// Nothing here waits for the device, so a CUDA graph can capture it.
at::Tensor draw_tokens(const at::Tensor& logprobs, const at::Tensor& uniforms, int64_t top_k, double top_p);

}  // namespace stitch
