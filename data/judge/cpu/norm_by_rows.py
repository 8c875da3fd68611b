import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
torch::Tensor norm_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  const float *in = x.data_ptr<float>(), *w = weight.data_ptr<float>(), *b = bias.data_ptr<float>();
  float* out = y.data_ptr<float>();
  const int rows = x.size(0), n = x.size(1);
  for (int row = 0; row < rows; ++row) {
    float sum = 0, squares = 0;
    for (int i = 0; i < n; ++i) sum += in[row * n + i];
    const float mean = sum / n;
    for (int i = 0; i < n; ++i) squares += (in[row * n + i] - mean) * (in[row * n + i] - mean);
    const float scale = 1 / sqrtf(squares / n + 1e-5f);
    for (int i = 0; i < n; ++i) out[row * n + i] = fmaxf((in[row * n + i] - mean) * scale * w[i] + b[i], 0);
  }
  return y;
}
"""
kernels = load_inline(
    "norm_by_rows", SOURCE, functions=["norm_relu"], extra_cflags=["-O3", "-march=native", "-ffast-math"]
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.norm_relu(x, self.norm.weight, self.norm.bias)
