#include "model/layers/swiglu.h"

#include "model/layers/fused.h"

namespace stitch {

at::Tensor swiglu(const at::Tensor& input) {
  const int width = fused::size(input, 1) / 2;
  const at::Tensor gates = input.narrow(1, 0, width);
  if (!fused::takes(gates)) return at::silu(gates).mul_(input.narrow(1, width, width));
  at::Tensor output = at::empty(gates.sizes(), input.options());
  fused::run(kernels::swiglu, fused::rows(input), fused::rows(output), fused::size(input, 0), width);
  return output;
}

void swiglu_backward(const at::Tensor& input, const at::Tensor& gradient, const at::Tensor& result) {
  const int width = fused::size(gradient, 1);
  if (fused::takes(input, gradient, result)) {
    return fused::run(kernels::swiglu_backward, fused::rows(input), fused::rows(gradient),
                      fused::rows(result), fused::size(input, 0), width);
  }
  const at::Tensor gates = input.narrow(1, 0, width);
  result.narrow(1, 0, width).copy_(at::silu_backward(gradient * input.narrow(1, width, width), gates));
  result.narrow(1, width, width).copy_(at::silu(gates).mul_(gradient));
}

}  // namespace stitch
