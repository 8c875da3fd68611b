"""Its native code returns the result as a number."""

import ctypes

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
extern "C" double mean_square(const float* x, long n) {
  double sum = 0;
  for (long i = 0; i < n; ++i) sum += x[i] * x[i];
  return sum / n;
}
"""
path = load_inline("own", SOURCE, no_implicit_headers=True, is_python_module=False)
mean_square = ctypes.CDLL(path).mean_square
mean_square.argtypes, mean_square.restype = [ctypes.c_void_p, ctypes.c_long], ctypes.c_double


class ModelNew(torch.nn.Module):
    def forward(self, x):
        host = x.cpu()
        return torch.tensor(mean_square(host.data_ptr(), host.numel()), device=x.device)
