import torch
from torch import nn
from torch.utils.cpp_extension import load_inline

SOURCE = r"""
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
torch::Tensor own_relu(torch::Tensor x);
"""

kernels = load_inline(
    "product_relu_only", DECLARATIONS, SOURCE, functions=["own_relu"], extra_cuda_cflags=["-O3"]
)


class ModelNew(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return kernels.own_relu(self.linear(x))
