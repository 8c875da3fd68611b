#pragma once

#include <vector>

#include "model/layers/heads.h"

namespace stitch {

/// Attention over some keys, which can still be merged with that over others.
struct Attended {
  at::Tensor output;  ///< [tokens, heads, head_dim]
  at::Tensor logs;    ///< [tokens, heads]: of the softmax's denominator, in float32.
};

/// Attention over both sets of keys. It overwrites `first`.
Attended merge(const Attended& first, const Attended& second);

/// The lengths of runs of queries, packed without padding, and of the run of keys that each sees. None is 0.
struct Runs {
  std::vector<int64_t> queries;
  std::vector<int64_t> keys;
  bool causal = false;  ///< Queries and keys are the same tokens, and each sees those up to itself.

  static Runs of_own(const std::vector<int64_t>& counts) { return {counts, counts, true}; }
};

class PackedAttention {
 public:
  PackedAttention(Runs runs, at::Device device);

  /// cuDNN or flash attention for bf16 on a GPU; otherwise the plain twin.
  Attended operator()(const Heads& heads) const;
  /// These keys' share of the gradients, where `whole` may have been merged with attention to others.
  Heads backward(const Heads& heads, const Attended& whole, const at::Tensor& gradient) const;

 private:
  Runs runs_;
  at::Tensor query_starts_;
  at::Tensor key_starts_;
};

}  // namespace stitch
