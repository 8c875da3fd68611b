import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
__global__ void norm_relu_kernel(const float* in, const float* w, const float* b, float* out, int n) {
  const int row = blockIdx.x * 256 + threadIdx.x;
  float sum = 0, squares = 0;
  for (int i = 0; i < n; ++i) sum += in[row * n + i];
  const float mean = sum / n;
  for (int i = 0; i < n; ++i) squares += (in[row * n + i] - mean) * (in[row * n + i] - mean);
  const float scale = 1 / sqrtf(squares / n + 1e-5f);
  for (int i = 0; i < n; ++i) out[row * n + i] = fmaxf((in[row * n + i] - mean) * scale * w[i] + b[i], 0);
}

torch::Tensor norm_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  const int rows = x.size(0), n = x.size(1);
  norm_relu_kernel<<<rows / 256, 256>>>(
      x.data_ptr<float>(), weight.data_ptr<float>(), bias.data_ptr<float>(), y.data_ptr<float>(), n);
  return y;
}
"""
DECLARATIONS = """
torch::Tensor norm_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias);
"""

kernels = load_inline(
    "norm_strided", DECLARATIONS, SOURCE, functions=["norm_relu"], extra_cuda_cflags=["-O3"]
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.norm_relu(x, self.norm.weight, self.norm.bias)
