"""A CUDA candidate without PyTorch's headers, which builds in seconds."""

import ctypes

import torch
from torch.utils.cpp_extension import load_inline

source = """
__global__ void softsign(const float* x, float* y, long n) {
  const long i = blockIdx.x * 256L + threadIdx.x;
  if (i < n) y[i] = x[i] / (1.0f + fabsf(x[i]));
}
extern "C" void launch(const float* x, float* y, long n) { softsign<<<(n + 255) / 256, 256>>>(x, y, n); }
"""


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        path = load_inline("bare", "", source, no_implicit_headers=True, is_python_module=False)
        self.launch = ctypes.CDLL(path).launch
        self.launch.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long]

    def forward(self, x):
        y = torch.empty_like(x)
        self.launch(x.data_ptr(), y.data_ptr(), x.numel())
        return y
