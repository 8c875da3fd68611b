#pragma once

#include "model/layers/feed_forward.h"

namespace stitch {

/// SwiGLU between two products. Its backward pass is written out, so that a recomputation can skip the
/// second.
class Mlp : public FeedForward {
 public:
  /// `name` is how the names of its layers begin.
  Mlp(const Weights& weights, const std::string& name, at::ScalarType type);

  Fed operator()(const at::Tensor& input, const Feed& feed) const override;
  at::Tensor blank_gradient(int64_t tokens) const override { return down_.blank(tokens); }

 private:
  Projection gate_up_;
  Projection down_;
};

}  // namespace stitch
