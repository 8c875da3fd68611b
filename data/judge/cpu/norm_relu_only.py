import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
torch::Tensor own_relu(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const float* __restrict__ in = x.data_ptr<float>();
  float* __restrict__ out = y.data_ptr<float>();
  const int64_t rows = x.size(0), width = x.size(1);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < width; ++i) {
      const float v = in[row * width + i];
      out[row * width + i] = v > 0 ? v : 0;
    }
  }
  return y;
}
"""
kernels = load_inline(
    "norm_relu_only", SOURCE, functions=["own_relu"], extra_cflags=["-O3", "-march=native", "-ffast-math"]
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.own_relu(self.norm(x))
