import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
__global__ void norm_relu_kernel(const float* in, const float* w, const float* b, float* out, int n) {
  const int row = blockIdx.x * 8 + threadIdx.x / 32, lane = threadIdx.x % 32;
  const float4* values = reinterpret_cast<const float4*>(in + row * n);
  float sum = 0, squares = 0;
  for (int i = lane; i < n / 4; i += 32) {
    const float4 v = values[i];
    sum += v.x + v.y + v.z + v.w;
    squares += v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w;
  }
  for (int step = 16; step > 0; step /= 2) {
    sum += __shfl_xor_sync(~0u, sum, step);
    squares += __shfl_xor_sync(~0u, squares, step);
  }
  const float mean = sum / n, scale = rsqrtf(squares / n - mean * mean + 1e-5f);
  for (int i = lane; i < n; i += 32)
    out[row * n + i] = fmaxf((in[row * n + i] - mean) * scale * w[i] + b[i], 0);
}

torch::Tensor norm_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  const int rows = x.size(0), n = x.size(1);
  norm_relu_kernel<<<rows / 8, 256>>>(
      x.data_ptr<float>(), weight.data_ptr<float>(), bias.data_ptr<float>(), y.data_ptr<float>(), n);
  return y;
}
"""
DECLARATIONS = """
torch::Tensor norm_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias);
"""

kernels = load_inline(
    "norm_by_rows", DECLARATIONS, SOURCE, functions=["norm_relu"], extra_cuda_cflags=["-O3"]
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.norm_relu(x, self.norm.weight, self.norm.bias)
