import ctypes

import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
extern "C" void bias_relu(const float* __restrict__ x, const float* __restrict__ bias,
                          float* __restrict__ y, long rows, long width) {
  for (long row = 0; row < rows * width; row += width) {
    for (long i = 0; i < width; ++i) {
      const float sum = x[row + i] + bias[i];
      y[row + i] = sum < 0.0f ? 0.0f : sum;
    }
  }
}
"""

kernels = ctypes.CDLL(
    load_inline("bias_relu", SOURCE, extra_cflags=["-O3"], no_implicit_headers=True, is_python_module=False)
)
kernels.bias_relu.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_long] * 2


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x.contiguous()
        y = torch.empty_like(x)
        kernels.bias_relu(x.data_ptr(), self.bias.data_ptr(), y.data_ptr(), *x.shape)
        return y
