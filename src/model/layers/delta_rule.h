#pragma once

// The gated delta rule (arXiv 2412.06464), in float32. Each head has a state S [key_dim, value_dim]. For each
// token in turn, S decays by exp(log_decay), gains beta k (v - k S) as an outer product, and gives q S.

#include <ATen/ATen.h>

#include "model/kernels/kernels.h"

namespace stitch {

constexpr int64_t kChunkTokens = kernels::kChunkTokens;

/// A row for each token.
struct DeltaInputs {
  at::Tensor queries;  ///< [tokens, heads, key_dim]
  at::Tensor keys;
  at::Tensor values;      ///< [tokens, heads, value_dim]
  at::Tensor betas;       ///< [tokens, heads]
  at::Tensor log_decays;  ///< [tokens, heads]
};

struct DeltaOutputs {
  at::Tensor outputs;  ///< [tokens, heads, value_dim]
  at::Tensor states;   ///< [runs, heads, key_dim, value_dim], after each run's last token.
};

/// One token for each row. Returns the outputs, and updates the states at the rows' int64 `places`.
at::Tensor delta_step(const DeltaInputs& inputs, const at::Tensor& all_states, const at::Tensor& places);

/// Runs of tokens that lie end to end. Within a chunk the rule is a triangular system and a few products, so
/// only the chunks of a run come one after another. Autograd can differentiate it.
class ChunkedDeltaRule {
 public:
  ChunkedDeltaRule(const std::vector<int64_t>& counts, at::Device device);

  DeltaOutputs operator()(const DeltaInputs& inputs, const at::Tensor& states) const;

 private:
  /// [chunks, heads, kChunkTokens, ...] from [tokens, heads, ...], with zeros beyond a run's end.
  at::Tensor in_chunks(const at::Tensor& tokens) const;

  /// All runs' first chunks come first, and then their second ones, each time from the longest run down.
  std::vector<int64_t> runs_at_;
  int64_t chunks_ = 0;
  at::Tensor by_length_;  ///< The runs in that order.
  at::Tensor ranks_;      ///< Each run's place in it.
  at::Tensor places_;     ///< Each token's place among those of all chunks.
};

}  // namespace stitch
