#pragma once

#include "model/layers/fused_delta_net.h"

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
  static constexpr double kUnitEpsilon = 1e-6;

  /// The columns of a projection.
  struct Parts {
    at::Tensor channels;
    at::Tensor gates;
    at::Tensor betas;
    at::Tensor steps;
  };
  /// The convolution's earlier inputs. Each token's begin at its place in `all`.
  struct Tails {
    at::Tensor all;
    at::Tensor places;
  };

  Parts parts_of(const at::Tensor& projected) const;
  /// The memory with which each run begins.
  Memory start_of(const at::Tensor& projected, const PackedRuns& runs, const Memory& earlier) const;
  /// Each run's first tail, and then its tokens.
  Tails tails_of(const at::Tensor& projected, const PackedRuns& runs, const Memory& start) const;
  /// Along the last dimension but one, which loses the length of a tail.
  static at::Tensor convolve(const at::Tensor& inputs, const at::Tensor& taps);
  DeltaInputs inputs_of(const at::Tensor& convolved, const Parts& parts) const;
  at::Tensor gated_norm(const at::Tensor& outputs, const at::Tensor& gates) const;
  /// The output, and then the memory.
  std::vector<at::Tensor> forward(const at::Tensor& projected, const PackedRuns& runs,
                                  const Memory& start) const;
  /// As Mixed::backward, but it returns the gradient of `start`.
  Memory backward(const at::Tensor& projected, const PackedRuns& runs, const Memory& start,
                  const at::Tensor& of_output, const Memory& of_memory, const at::Tensor& result) const;

  FusedDeltaNet fused(const at::Tensor& projected) const {
    return {shape_, weights_, kUnitEpsilon, epsilon_, projected};
  }

  DeltaNetShape shape_;
  double epsilon_;
  DeltaNetWeights weights_;
};

}  // namespace stitch
