#pragma once

#include "model/layers/norm.h"

namespace stitch {

/// RoPE at the positions of one pass, in float32. It turns a head's first channels, by default all. Channel i
/// pairs with channel i + pairs.
struct Rotation {
  at::Tensor cosines;  ///< [tokens, 1, pairs]
  at::Tensor sines;
};

/// Attention's operands, or their gradients: dense, and [tokens, heads or kv heads, head_dim].
struct Heads {
  at::Tensor queries;
  at::Tensor keys;
  at::Tensor values;
};

/// Norms and rotates what a layer has projected: [tokens, queries and then keys and values].
struct HeadSplitter {
  int64_t heads = 0;
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  Norm query_norm;  ///< Their weights are undefined in a model without them.
  Norm key_norm;

  Heads operator()(const at::Tensor& projected, const Rotation& rotation) const;
  /// Returns the queries. Keys and values go to the int32 `slots` of a layer's cache.
  at::Tensor into_cache(const at::Tensor& projected, const Rotation& rotation, const at::Tensor& cache,
                        const at::Tensor& slots) const;
  /// Writes the gradient of `projected` into `result`. `more_queries`, if defined, adds to the queries'.
  void backward(const at::Tensor& projected, const Rotation& rotation, const Heads& gradients,
                const at::Tensor& more_queries, const at::Tensor& result) const;
};

}  // namespace stitch
