"""Spends 0.3 ms on the host before its launch."""

from time import perf_counter

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        end = perf_counter() + 3e-4
        while perf_counter() < end:
            pass
        return relu(x)
