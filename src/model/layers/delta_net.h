#pragma once

#include "model/kernels/kernels.h"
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
    bool move = false;  ///< Whether each is to take in its token.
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

  kernels::DeltaOperands describe(const at::Tensor& projected, const Tails& tails,
                                  const DeltaInputs& inputs) const;
  kernels::GatedNorm describe(const at::Tensor& outputs, const at::Tensor& projected) const;
  DeltaInputs fused_inputs(const at::Tensor& projected, const Tails& tails) const;
  at::Tensor fused_norm(const at::Tensor& outputs, const at::Tensor& projected) const;
  at::Tensor fused_step(const at::Tensor& projected, const at::Tensor& places, const Memory& cache) const;
  std::vector<at::Tensor> fused_forward(const at::Tensor& projected, const PackedRuns& runs,
                                        const Memory& start) const;
  /// It gives the parameters no gradients.
  Memory fused_backward(const at::Tensor& projected, const PackedRuns& runs, const Memory& start,
                        const at::Tensor& of_output, const Memory& of_memory, const at::Tensor& result) const;

  DeltaNetShape shape_;
  double epsilon_;
  Parameter taps_;
  Parameter log_rates_;
  Parameter step_biases_;
  Parameter norm_;
};

}  // namespace stitch
