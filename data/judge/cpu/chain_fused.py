import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
torch::Tensor chain(torch::Tensor x, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  const float* __restrict__ in = x.data_ptr<float>();
  const float* __restrict__ b = bias.data_ptr<float>();
  float* __restrict__ out = y.data_ptr<float>();
  const int64_t rows = x.size(0), width = x.size(1);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < width; ++i) {
      const float v = in[row * width + i];
      out[row * width + i] = fmaxf(sqrtf(v * v + 1) * 0.5f + b[i], 0);
    }
  }
  return y;
}
"""
kernels = load_inline(
    "chain_fused", SOURCE, functions=["chain"], extra_cflags=["-O3", "-march=native", "-ffast-math"]
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.chain(x, self.bias)
