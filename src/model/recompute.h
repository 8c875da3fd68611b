#pragma once

#include <ATen/ATen.h>

#include <functional>

namespace stitch {

/// `block(input)`, keeping only the input for the backward pass, which runs the block again.
/// Gradients reach the input and the leaves that the block uses. What it captures must live until then.
at::Tensor with_recomputation(std::function<at::Tensor(const at::Tensor&)> block, const at::Tensor& input);

}  // namespace stitch
