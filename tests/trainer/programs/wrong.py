import ctypes

import torch
from torch.utils.cpp_extension import load_inline

source = """
extern "C" void fused(const float* x, float* y, long n) {
  for (long i = 0; i < n; ++i) {
    const float v = x[i];
    y[i] = v / (1.0f + v * v);
  }
}
"""
flags = ["-O3", "-ffast-math"]
path = load_inline("fused", source, extra_cflags=flags, no_implicit_headers=True, is_python_module=False)
fused = ctypes.CDLL(path).fused
fused.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long]


def run(x):
    y = torch.empty_like(x)
    fused(x.data_ptr(), y.data_ptr(), x.numel())
    return y


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return run(x)
