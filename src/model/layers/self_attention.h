#pragma once

#include "model/layers/mixer.h"

namespace stitch {

/// Attention with RoPE, and with a gate on its output if the model has one. Its memory is keys and values.
class SelfAttention : public Mixer {
 public:
  SelfAttention(const Architecture& architecture, const Weights& weights, const std::string& layer,
                at::ScalarType type);

  Mixed operator()(const at::Tensor& projected, const PackedRuns& runs, const Memory& earlier,
                   bool needs_output) const override;
  void store(const Memory& memory, const Memory& cache, const CachePlaces& places) const override;
  at::Tensor step(const at::Tensor& projected, const DecodeStep& step, const Memory& cache) const override;

 private:
  /// Of a projection with gates, or of its gradient: views of the queries, the gates, and keys and values.
  std::array<at::Tensor, 3> parts_of(const at::Tensor& projected) const;
  /// Queries, keys and values side by side.
  at::Tensor without_gates(const at::Tensor& projected) const;
  at::Tensor gated(const at::Tensor& attended, const at::Tensor& projected) const;
  Mixed attend(const at::Tensor& projected, const PackedRuns& runs, const Memory& earlier,
               bool needs_output) const;

  HeadSplitter splitter_;
  bool has_gates_;
};

}  // namespace stitch
