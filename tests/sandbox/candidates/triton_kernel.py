"""A Triton kernel of its own, which is tuned in its first call."""

import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({}, num_warps=warps) for warps in (2, 4)], key=[])
@triton.jit
def relu(x, y):
    offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(y + offsets, tl.maximum(tl.load(x + offsets), 0.0))


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        relu[(x.numel() // 1024,)](x, y)
        return y
