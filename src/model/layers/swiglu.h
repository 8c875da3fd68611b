#pragma once

#include <ATen/ATen.h>

namespace stitch {

/// silu(gates) * values, of an input [tokens, gates and then as many values].
at::Tensor swiglu(const at::Tensor& input);
/// Writes the input's gradient into `result`.
void swiglu_backward(const at::Tensor& input, const at::Tensor& gradient, const at::Tensor& result);

}  // namespace stitch
