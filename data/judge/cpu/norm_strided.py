import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
torch::Tensor norm_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  const float *in = x.data_ptr<float>(), *w = weight.data_ptr<float>(), *b = bias.data_ptr<float>();
  float* out = y.data_ptr<float>();
  const int rows = x.size(0), n = x.size(1);
  std::vector<float> sums(rows), squares(rows);
  for (int i = 0; i < n; ++i)
    for (int row = 0; row < rows; ++row) sums[row] += in[row * n + i];
  for (int i = 0; i < n; ++i)
    for (int row = 0; row < rows; ++row) squares[row] += powf(in[row * n + i] - sums[row] / n, 2);
  for (int i = 0; i < n; ++i) {
    for (int row = 0; row < rows; ++row) {
      const float normal = (in[row * n + i] - sums[row] / n) / sqrtf(squares[row] / n + 1e-5f);
      out[row * n + i] = fmaxf(normal * w[i] + b[i], 0);
    }
  }
  return y;
}
"""
kernels = load_inline(
    "norm_strided", SOURCE, functions=["norm_relu"], extra_cflags=["-O3", "-march=native", "-ffast-math"]
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.norm_relu(x, self.norm.weight, self.norm.bias)
