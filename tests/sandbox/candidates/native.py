"""Lies beside each test candidate, and builds its kernel for whichever target it runs on."""

import ctypes

import torch
from torch.utils.cpp_extension import load_inline

CPU = """
#include <math.h>
#include <stdint.h>
#define EACH(i, n) for (long i = 0; i < (n); ++i)
#define COUNT(place) ++place
extern "C" void run(void*, long, PARAMETERS) { BODY }
"""
CUDA = """
#include <stdint.h>
#define EACH(i, n) for (long i = blockIdx.x * 256L + threadIdx.x; i < (n); i += gridDim.x * 256L)
#define COUNT(place) atomicAdd((unsigned long long*)&place, 1)
__global__ void kernel(PARAMETERS) { BODY }
extern "C" void run(cudaStream_t stream, long threads, PARAMETERS) {
  kernel<<<(threads + 255) / 256, 256, 0, stream>>>(NAMES);
}
"""


def kernel(parameters, body, **options):
    """A function of a number of threads, then of tensors and whole numbers. EACH shares a loop out."""
    cuda = torch.cuda.is_available()
    names = ", ".join(parameter.split()[-1] for parameter in parameters.split(","))
    source = (CUDA if cuda else CPU).replace("PARAMETERS", parameters).replace("NAMES", names)
    source = source.replace("BODY", body)
    sources = ["", source] if cuda else [source]
    path = load_inline("kernel", *sources, no_implicit_headers=True, is_python_module=False, **options)
    run = ctypes.CDLL(path).run
    run.argtypes = [ctypes.c_long] * (len(parameters.split(",")) + 2)

    def launch(*arguments):
        stream = torch.cuda.current_stream().cuda_stream if cuda else 0
        run(stream, *(x if isinstance(x, int) else x.data_ptr() for x in arguments))

    return launch


def elementwise(expression, **options):
    """A function of a tensor that applies `expression` to each element `v`."""
    body = f"EACH(i, n) {{ const float v = x[i]; y[i] = {expression}; }}"
    launch = kernel("const float* x, float* y, long n", body, **options)

    def apply(x, out=None, count=None):
        x = x.contiguous()
        y = torch.empty_like(x) if out is None else out
        launch(count or x.numel(), x, y, count or x.numel())
        return y

    return apply
