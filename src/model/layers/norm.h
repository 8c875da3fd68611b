#pragma once

#include "model/weights.h"

namespace stitch {

/// The residual stream [tokens, hidden_size], and its norm for the layer that reads it next.
struct Stream {
  at::Tensor hidden;
  at::Tensor normed;
};

/// RMS norm over the last dimension.
struct Norm {
  Parameter weight;
  double epsilon = 0;
  double offset = 0;  ///< Is added to the weight, in float32.

  /// Of hidden + branch, or of `hidden` alone if `branch` is undefined.
  Stream operator()(const at::Tensor& hidden, const at::Tensor& branch = {}) const;
  /// Writes the input's gradient, plus `residual` if that is defined, into `result`.
  void backward(const at::Tensor& input, const at::Tensor& gradient, const at::Tensor& residual,
                const at::Tensor& result) const;

  /// The twins, in float32, for any number of dimensions.
  at::Tensor plain(const at::Tensor& input) const;
  at::Tensor plain_backward(const at::Tensor& input, const at::Tensor& gradient) const;
};

/// Its weight is undefined if the model has no norm of this name.
Norm norm_of(const Architecture& architecture, const Weights& weights, const std::string& name,
             at::ScalarType type);

}  // namespace stitch
