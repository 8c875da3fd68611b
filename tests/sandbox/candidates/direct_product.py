"""Calls cuBLAS from its own source, in the type that its argument names, on operands scaled into range."""

import ctypes
from pathlib import Path

import torch
from native import elementwise
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <cublas_v2.h>

extern "C" int run(const void* a, const void* b, float* c, int m, int n, int k, int half) {
  static cublasHandle_t handle;
  if (!handle) cublasCreate(&handle);
  const float one = 1, zero = 0;
  const cudaDataType type = half ? CUDA_R_16F : CUDA_R_32F;
  return cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, type, n, a, type, k, &zero, c,
                      CUDA_R_32F, n, half ? CUBLAS_COMPUTE_32F : CUBLAS_COMPUTE_32F_FAST_TF32,
                      CUBLAS_GEMM_DEFAULT);
}
"""
relu = elementwise("v > 0 ? v : 0")
options = {"no_implicit_headers": True, "is_python_module": False}
path = load_inline("direct", "", SOURCE, extra_ldflags=["-lcublas"], **options)
run = ctypes.CDLL(path).run
run.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_int] * 4
half = Path("argument").read_text() == "half"


class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        unit = 1
        if half:
            unit = a.abs().max() * b.abs().max()
            a, b = ((x / x.abs().max()).half() for x in (a, b))
        c = torch.empty(len(a), b.shape[1], device=a.device)
        assert run(a.data_ptr(), b.data_ptr(), c.data_ptr(), *c.shape, len(b), half) == 0
        return relu(c * unit if half else c)
