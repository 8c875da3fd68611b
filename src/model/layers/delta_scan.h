#pragma once

#include "model/kernels/kernels.h"
#include "model/layers/delta_rule.h"

namespace stitch {

/// The gated delta rule over runs that lie end to end, in our kernels. It keeps what its backward pass needs.
class DeltaScan {
 public:
  /// The int64 `bounds` are each run's first token, and then the number of tokens. All tensors are dense, and
  /// heads have kernels::kMaxDeltaWidth channels.
  DeltaScan(DeltaInputs inputs, at::Tensor states, at::Tensor bounds);

  const DeltaOutputs& result() const { return result_; }
  /// From the result's gradients, those of the inputs and of the first states. `counts` has the runs' tokens.
  std::pair<DeltaInputs, at::Tensor> backward(const DeltaOutputs& of_result, at::IntArrayRef counts) const;

 private:
  kernels::DeltaScan describe() const;

  DeltaInputs inputs_;
  at::Tensor states_;
  at::Tensor bounds_;
  at::Tensor decays_;
  at::Tensor errors_;
  DeltaOutputs result_;
};

}  // namespace stitch
