import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAException.h>

__global__ void bias_relu_kernel(const float* __restrict__ x, const float* __restrict__ bias,
                                 float* __restrict__ y, int64_t width) {
  const int64_t row = blockIdx.x * width;
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x) y[row + i] = fmaxf(x[row + i] + bias[i], 0.0f);
}

torch::Tensor bias_relu(torch::Tensor x, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  bias_relu_kernel<<<x.size(0), 256, 0, at::cuda::getCurrentCUDAStream()>>>(
      x.data_ptr<float>(), bias.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return y;
}
"""

kernels = load_inline(
    "bias_relu",
    cpp_sources="torch::Tensor bias_relu(torch::Tensor x, torch::Tensor bias);",
    cuda_sources=SOURCE,
    functions=["bias_relu"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.bias_relu(x.contiguous(), self.bias)
