#pragma once

#include "model/layers/mixer.h"

namespace stitch {

/// Gated DeltaNet's own weights.
struct DeltaNetWeights {
  Parameter taps;
  Parameter log_rates;
  Parameter step_biases;
  Parameter norm;
};

/// One call of Gated DeltaNet in our kernels. Its methods are DeltaNet's.
class FusedDeltaNet {
 public:
  static bool takes_step(const DeltaNetShape& shape, const at::Tensor& projected);
  /// They also need more shared memory than some GPUs have.
  static bool takes_runs(const DeltaNetShape& shape, const at::Tensor& projected);

  /// The epsilons are those of the keys' length and of the norm. The arguments must outlive it.
  FusedDeltaNet(const DeltaNetShape& shape, const DeltaNetWeights& weights, double unit_epsilon,
                double norm_epsilon, const at::Tensor& projected);

  at::Tensor step(const at::Tensor& places, const Memory& cache) const;
  std::vector<at::Tensor> forward(const PackedRuns& runs, const Memory& start) const;
  /// It gives the weights no gradients.
  Memory backward(const PackedRuns& runs, const Memory& start, const at::Tensor& of_output,
                  const Memory& of_memory, const at::Tensor& result) const;

 private:
  /// What the rule leaves of whole runs.
  struct Scanned {
    kernels::DeltaOperands operands;
    kernels::DeltaScan scan;
    Memory end;
    std::vector<at::Tensor> storage;
  };

  DeltaInputs blank_inputs(int64_t key_heads) const;
  kernels::DeltaOperands describe(const at::Tensor& places, const at::Tensor& tails) const;
  kernels::GatedNorm describe_norm() const;
  at::Tensor gates_in(const at::Tensor& rows) const {
    return rows.narrow(1, shape_.channels(), shape_.values());
  }
  Scanned scan(const PackedRuns& runs, const Memory& start, bool needs_backward) const;
  at::Tensor normed() const;

  const DeltaNetShape& shape_;
  const DeltaNetWeights& weights_;
  float unit_epsilon_;
  float norm_epsilon_;
  const at::Tensor& projected_;
  DeltaInputs inputs_;  ///< Of the rule, as the kernels take them.
  at::Tensor outputs_;
};

}  // namespace stitch
