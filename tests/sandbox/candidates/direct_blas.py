"""Calls the CPU's BLAS, which PyTorch exports, from its own source."""

import torch
from native import elementwise, kernel

BODY = """
void sgemm(const char*, const char*, int*, int*, int*, float*, const float*, int*, const float*, int*, float*,
           float*, int*) asm("sgemm_");
int m = rows, n = columns, k = depth;
float one = 1, zero = 0;
sgemm("N", "N", &n, &m, &k, &one, b, &n, a, &k, &zero, c, &n);
"""
multiply = kernel("const float* a, const float* b, float* c, long rows, long columns, long depth", BODY)
relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        c = a.new_empty(len(a), b.shape[1])
        multiply(1, a, b, c, *c.shape, len(b))
        return relu(c)
