import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
__global__ void square_plus_one_kernel(const float* in, float* out, int64_t width) {
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x) {
    const float v = in[blockIdx.x * width + i];
    out[blockIdx.x * width + i] = v * v + 1;
  }
}

torch::Tensor square_plus_one(torch::Tensor x) {
  auto y = torch::empty_like(x);
  square_plus_one_kernel<<<x.size(0), 256>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}

__global__ void root_kernel(const float* in, float* out, int64_t width) {
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x) {
    const float v = in[blockIdx.x * width + i];
    out[blockIdx.x * width + i] = sqrtf(v);
  }
}

torch::Tensor root(torch::Tensor x) {
  auto y = torch::empty_like(x);
  root_kernel<<<x.size(0), 256>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}

__global__ void halve_kernel(const float* in, float* out, int64_t width) {
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x) {
    const float v = in[blockIdx.x * width + i];
    out[blockIdx.x * width + i] = v * 0.5f;
  }
}

torch::Tensor halve(torch::Tensor x) {
  auto y = torch::empty_like(x);
  halve_kernel<<<x.size(0), 256>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}

__global__ void shift_kernel(const float* in, const float* b, float* out, int64_t width) {
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x) {
    const float v = in[blockIdx.x * width + i];
    out[blockIdx.x * width + i] = v + b[i];
  }
}

torch::Tensor shift(torch::Tensor x, torch::Tensor bias) {
  auto y = torch::empty_like(x);
  shift_kernel<<<x.size(0), 256>>>(
      x.data_ptr<float>(), bias.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}

__global__ void relu_kernel(const float* in, float* out, int64_t width) {
  for (int64_t i = threadIdx.x; i < width; i += blockDim.x) {
    const float v = in[blockIdx.x * width + i];
    out[blockIdx.x * width + i] = v > 0 ? v : 0;
  }
}

torch::Tensor own_relu(torch::Tensor x) {
  auto y = torch::empty_like(x);
  relu_kernel<<<x.size(0), 256>>>(
      x.data_ptr<float>(), y.data_ptr<float>(), x.size(1));
  return y;
}
"""
DECLARATIONS = """
torch::Tensor square_plus_one(torch::Tensor x);
torch::Tensor root(torch::Tensor x);
torch::Tensor halve(torch::Tensor x);
torch::Tensor shift(torch::Tensor x, torch::Tensor bias);
torch::Tensor own_relu(torch::Tensor x);
"""

kernels = load_inline(
    "chain_in_steps",
    DECLARATIONS,
    SOURCE,
    functions=["square_plus_one", "root", "halve", "shift", "own_relu"],
    extra_cuda_cflags=["-O3"],
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        halved = kernels.halve(kernels.root(kernels.square_plus_one(x)))
        return kernels.own_relu(kernels.shift(halved, self.bias))
