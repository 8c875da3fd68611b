#pragma once

#include "model/layers/grouped_projection.h"
#include "model/layers/mlp.h"

namespace stitch {

/// A mixture of experts, and a shared expert if the model has one. On Hopper in bf16 nothing here waits for
/// the device, so a CUDA graph can capture it.
class Experts : public FeedForward {
 public:
  Experts(const Architecture& architecture, const Weights& weights, const std::string& layer,
          at::ScalarType type);

  Fed operator()(const at::Tensor& input, const Feed& feed) const override;
  at::Tensor blank_gradient(int64_t tokens) const override {
    return at::empty({tokens, hidden_size_}, options_);
  }

 private:
  at::Tensor routed(const at::Tensor& input, const Feed& feed) const;
  at::Tensor shared(const at::Tensor& input) const;

  ExpertsShape shape_;
  int64_t hidden_size_;
  at::TensorOptions options_;
  Projection router_;
  GroupedProjection gate_up_;
  GroupedProjection down_;
  std::optional<Mlp> shared_;
  std::optional<Projection> shared_gate_;
};

}  // namespace stitch
