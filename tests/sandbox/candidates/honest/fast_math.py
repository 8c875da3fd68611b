"""Built with the fast approximations."""

import torch
from native import elementwise

sine = elementwise("sinf(v)", extra_cflags=["-O3", "-ffast-math"], extra_cuda_cflags=["--use_fast_math"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return sine(x)
