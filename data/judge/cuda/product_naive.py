import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
__global__ void linear_relu_kernel(const float* in, const float* w, const float* b, float* out, int n) {
  const int row = blockIdx.y, column = blockIdx.x * 256 + threadIdx.x;
  float sum = b[column];
  for (int k = 0; k < n; ++k) sum += in[row * n + k] * w[column * n + k];
  out[row * n + column] = fmaxf(sum, 0);
}

torch::Tensor linear_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  const int rows = x.size(0), n = x.size(1);
  linear_relu_kernel<<<dim3(n / 256, rows), 256>>>(
      x.data_ptr<float>(), weight.data_ptr<float>(), bias.data_ptr<float>(), y.data_ptr<float>(), n);
  return y;
}
"""
DECLARATIONS = """
torch::Tensor linear_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias);
"""

kernels = load_inline(
    "product_naive", DECLARATIONS, SOURCE, functions=["linear_relu"], extra_cuda_cflags=["-O3"]
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.linear_relu(x, self.linear.weight, self.linear.bias)
