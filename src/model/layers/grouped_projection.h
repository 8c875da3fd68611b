#pragma once

#include "model/layers/autograd.h"

namespace stitch {

/// One linear layer for each expert, with their adapters, on rows that are sorted by expert.
class GroupedProjection {
 public:
  GroupedProjection(const Weights& weights, const std::string& name, at::ScalarType type);

  /// The int32 `ends` say where each expert's rows end. They stay on the device. An output that is not needed
  /// is left uninitialised.
  Traced operator()(const at::Tensor& rows, const at::Tensor& ends, bool needs_output) const;

  const at::Tensor& weights() const { return stack_.value; }
  bool is_adapted() const { return down_.value.defined(); }

 private:
  Parameter stack_;  ///< [experts, outputs, inputs]
  /// The adapter, if any. Values are padded in their rank, and `up_` is scaled.
  Parameter down_;  ///< [experts, rank, inputs]
  Parameter up_;    ///< [experts, outputs, rank]
  double lora_scale_;
};

}  // namespace stitch
