"""Launches a Triton kernel that does not compile."""

import torch
import triton
import triton.language as tl


@triton.jit
def kernel(x):
    tl.store(x + tl.arange(0, 15), 0)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        kernel[(1,)](x)
