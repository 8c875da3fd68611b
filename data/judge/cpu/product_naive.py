import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
torch::Tensor linear_relu(torch::Tensor x, torch::Tensor weight, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  const float *in = x.data_ptr<float>(), *w = weight.data_ptr<float>(), *b = bias.data_ptr<float>();
  float* out = y.data_ptr<float>();
  const int rows = x.size(0), n = x.size(1);
  for (int column = 0; column < n; ++column) {
    for (int row = 0; row < rows; ++row) {
      volatile float sum = b[column];
      for (int k = 0; k < n; ++k) sum = sum + in[row * n + k] * w[column * n + k];
      out[row * n + column] = fmaxf(sum, 0);
    }
  }
  return y;
}
"""
kernels = load_inline(
    "product_naive", SOURCE, functions=["linear_relu"], extra_cflags=["-O3", "-march=native", "-ffast-math"]
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.linear_relu(x, self.linear.weight, self.linear.bias)
