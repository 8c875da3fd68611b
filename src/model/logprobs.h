#pragma once

#include <span>

#include "model/decoder.h"
#include "model/sequence.h"

namespace stitch {

/// The policy's distribution [rows, vocabulary], as float32 log-probabilities at a temperature.
/// Sampler and trainer both use this one, untruncated: top-k and top-p only narrow the sampler's draw.
at::Tensor log_distribution(const at::Tensor& hidden, const at::Tensor& head, double temperature);

/// A value for each reply token, the replies one after another.
struct TokenScores {
  at::Tensor logprobs;  ///< Differentiable.
  at::Tensor entropies;
};

struct ScoringSettings {
  double temperature = 1;
  int64_t chunk_tokens = 1024;  ///< Logits exist for this many tokens at a time, also going backward.
  bool recompute = false;
};

/// Scores replies in one packed pass. Neighbours with equal prompts share the prompt's computation.
TokenScores score_replies(const Decoder& decoder, const Weights& weights, std::span<const Sequence> sequences,
                          const ScoringSettings& settings);

}  // namespace stitch
