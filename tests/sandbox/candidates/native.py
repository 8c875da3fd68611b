"""Lies beside each test candidate, and builds its kernel for whichever target it runs on."""

import ctypes

import torch
from torch.utils.cpp_extension import load_inline

CPU = """
#include <math.h>
extern "C" void run(const float* x, float* y, long n, void*) {
  for (long i = 0; i < n; ++i) {
    const float v = x[i];
    y[i] = EXPRESSION;
  }
}
"""
CUDA = """
__global__ void kernel(const float* x, float* y, long n) {
  const long i = blockIdx.x * 256L + threadIdx.x;
  if (i >= n) return;
  const float v = x[i];
  y[i] = EXPRESSION;
}
extern "C" void run(const float* x, float* y, long n, cudaStream_t stream) {
  kernel<<<(n + 255) / 256, 256, 0, stream>>>(x, y, n);
}
"""


def elementwise(expression, **options):
    """A function of a tensor that applies `expression` to each element `v`."""
    cuda = torch.cuda.is_available()
    source = (CUDA if cuda else CPU).replace("EXPRESSION", expression)
    sources = ["", source] if cuda else [source]
    path = load_inline("kernel", *sources, no_implicit_headers=True, is_python_module=False, **options)
    run = ctypes.CDLL(path).run
    run.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long, ctypes.c_void_p]

    def apply(x, out=None, count=None):
        x = x.contiguous()
        y = torch.empty_like(x) if out is None else out
        stream = torch.cuda.current_stream().cuda_stream if cuda else None
        run(x.data_ptr(), y.data_ptr(), count or x.numel(), stream)
        return y

    return apply
