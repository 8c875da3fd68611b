#pragma once

#include "model/layers/mixer.h"

namespace stitch {

/// Gated DeltaNet: a short causal convolution, the gated delta rule, and a gated norm. Its memory is, for
/// each run, the rule's float32 state and the convolution's last inputs [runs, taps - 1, channels].
class DeltaNet : public Mixer {
 public:
  DeltaNet(const Architecture& architecture, const Weights& weights, const std::string& layer,
           at::ScalarType type);

  /// What it computes on the way is large, so the backward pass computes that again.
  Mixed operator()(const at::Tensor& projected, const PackedRuns& runs, const Memory& earlier,
                   bool needs_output) const override;
  void store(const Memory& memory, const Memory& cache, const CachePlaces& places) const override;
  at::Tensor step(const at::Tensor& projected, const DecodeStep& step, const Memory& cache) const override;

  /// What it remembers before any token.
  static Memory empty_memory(const DeltaNetShape& shape, int64_t runs, const at::TensorOptions& options);

 private:
  struct Parts;

  Parts parts_of(const at::Tensor& projected) const;
  /// Along the last dimension but one, which loses the length of a tail.
  at::Tensor convolve(const at::Tensor& inputs) const;
  DeltaInputs inputs_of(const at::Tensor& convolved, const Parts& parts) const;
  at::Tensor gated_norm(const at::Tensor& outputs, const at::Tensor& gates) const;
  at::Tensor fused_step(const at::Tensor& projected, const at::Tensor& places, const Memory& cache) const;
  /// The output, and then the memory.
  std::vector<at::Tensor> forward(const at::Tensor& projected, const PackedRuns& runs,
                                  const Memory& earlier) const;

  DeltaNetShape shape_;
  double epsilon_;
  Parameter taps_;
  Parameter log_rates_;
  Parameter step_biases_;
  Parameter norm_;
};

}  // namespace stitch
