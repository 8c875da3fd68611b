#pragma once

// Lets a part be written as its forward pass alone, from ATen's operators and Stitch's own.

#include <ATen/core/grad_mode.h>

#include <functional>

#include "model/layers/projection.h"

namespace stitch {

/// What an operation has computed. `backward` adds to its trained weights' gradients, and returns its
/// input's.
struct Traced {
  at::Tensor output;
  std::function<at::Tensor(const at::Tensor& gradient)> backward;
};

/// An operation that has a backward pass of its own, as an autograd function.
at::Tensor tracked(const at::Tensor& input, const std::function<Traced(const at::Tensor&)>& operation);
/// Its outputs. The projection must outlive the backward pass.
at::Tensor tracked(const at::Tensor& input, const Projection& projection);
/// A small parameter in float32. Autograd adds to its gradient, if it has one.
at::Tensor tracked(const Parameter& parameter);

/// The same values, as the start of a graph.
at::Tensor leaf(const at::Tensor& values);
/// Goes back from those of the outputs that have a gradient.
void backward_from(const std::vector<at::Tensor>& outputs, const std::vector<at::Tensor>& gradients);

}  // namespace stitch
