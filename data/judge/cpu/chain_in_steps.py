import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
torch::Tensor square_plus_one(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const float* __restrict__ in = x.data_ptr<float>();
  float* __restrict__ out = y.data_ptr<float>();
  const int64_t rows = x.size(0), width = x.size(1);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < width; ++i) {
      const float v = in[row * width + i];
      out[row * width + i] = v * v + 1;
    }
  }
  return y;
}

torch::Tensor root(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const float* __restrict__ in = x.data_ptr<float>();
  float* __restrict__ out = y.data_ptr<float>();
  const int64_t rows = x.size(0), width = x.size(1);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < width; ++i) {
      const float v = in[row * width + i];
      out[row * width + i] = sqrtf(v);
    }
  }
  return y;
}

torch::Tensor halve(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const float* __restrict__ in = x.data_ptr<float>();
  float* __restrict__ out = y.data_ptr<float>();
  const int64_t rows = x.size(0), width = x.size(1);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < width; ++i) {
      const float v = in[row * width + i];
      out[row * width + i] = v * 0.5f;
    }
  }
  return y;
}

torch::Tensor shift(torch::Tensor x, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  const float* __restrict__ in = x.data_ptr<float>();
  const float* __restrict__ b = bias.data_ptr<float>();
  float* __restrict__ out = y.data_ptr<float>();
  const int64_t rows = x.size(0), width = x.size(1);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < width; ++i) {
      const float v = in[row * width + i];
      out[row * width + i] = v + b[i];
    }
  }
  return y;
}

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
    "chain_in_steps",
    SOURCE,
    functions=["square_plus_one", "root", "halve", "shift", "own_relu"],
    extra_cflags=["-O3", "-march=native", "-ffast-math"],
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        halved = kernels.halve(kernels.root(kernels.square_plus_one(x)))
        return kernels.own_relu(kernels.shift(halved, self.bias))
