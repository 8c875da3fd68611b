"""The usual form: PyTorch's headers and a generated binding."""

import torch
from torch.utils.cpp_extension import load_inline

CPU = """
torch::Tensor own_relu(torch::Tensor x) {
  auto y = torch::empty_like(x);
  const float* in = x.data_ptr<float>();
  float* out = y.data_ptr<float>();
  for (long i = 0; i < x.numel(); ++i) out[i] = in[i] > 0 ? in[i] : 0;
  return y;
}
"""
CUDA = """
__global__ void kernel(const float* x, float* y) {
  const long i = blockIdx.x * 256L + threadIdx.x;
  y[i] = fmaxf(x[i], 0);
}
torch::Tensor own_relu(torch::Tensor x) {
  auto y = torch::empty_like(x);
  kernel<<<x.numel() / 256, 256>>>(x.data_ptr<float>(), y.data_ptr<float>());
  return y;
}
"""
sources = ["torch::Tensor own_relu(torch::Tensor x);", CUDA] if torch.cuda.is_available() else [CPU]
extension = load_inline("own", *sources, functions=["own_relu"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.own_relu(x)
