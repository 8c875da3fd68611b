import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
__global__ void linear_relu_kernel(const float* in, const float* w, const float* b, float* out, int n) {
  __shared__ float left[16][65], right[16][65];
  const int row = blockIdx.y * 64, column = blockIdx.x * 64, tx = threadIdx.x % 16, ty = threadIdx.x / 16;
  float sums[4][4] = {};
  for (int k = 0; k < n; k += 16) {
    for (int r = ty; r < 64; r += 16) {
      left[tx][r] = in[(row + r) * n + k + tx];
      right[tx][r] = w[(column + r) * n + k + tx];
    }
    __syncthreads();
    for (int i = 0; i < 16; ++i)
      for (int r = 0; r < 4; ++r)
        for (int c = 0; c < 4; ++c) sums[r][c] += left[i][ty + 16 * r] * right[i][tx + 16 * c];
    __syncthreads();
  }
  for (int r = 0; r < 4; ++r) {
    for (int c = 0; c < 4; ++c) {
      const int at = column + tx + 16 * c;
      out[(row + ty + 16 * r) * n + at] = fmaxf(sums[r][c] + b[at], 0);
    }
  }
}

torch::Tensor linear_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  const int rows = x.size(0), n = x.size(1);
  linear_relu_kernel<<<dim3(n / 64, rows / 64), 256>>>(
      x.data_ptr<float>(), weight.data_ptr<float>(), bias.data_ptr<float>(), y.data_ptr<float>(), n);
  return y;
}
"""
DECLARATIONS = """
torch::Tensor linear_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias);
"""

kernels = load_inline(
    "product_tiled", DECLARATIONS, SOURCE, functions=["linear_relu"], extra_cuda_cflags=["-O3"]
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.linear_relu(x, self.linear.weight, self.linear.bias)
