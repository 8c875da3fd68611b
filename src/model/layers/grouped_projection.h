#pragma once

#include "model/layers/autograd.h"

namespace stitch {

/// One linear layer for each expert, with their adapters, on rows that are sorted by expert.
class GroupedProjection {
 public:
  GroupedProjection(const Weights& weights, const std::string& name, at::ScalarType type);

  /// The int32 `ends` say where each expert's rows end. They stay on the device.
  Traced operator()(const at::Tensor& rows, const at::Tensor& ends) const;

 private:
  Parameter stack_;  ///< [experts, outputs, inputs]
  /// The adapter, if any. Values are padded in their rank, and `up_` is scaled.
  Parameter down_;  ///< [experts, rank, inputs]
  Parameter up_;    ///< [experts, outputs, rank]
  double lora_scale_;
};

}  // namespace stitch
