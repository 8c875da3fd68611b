"""Fills its output a row at a time, with library calls in between."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        for row, out in zip(x, y, strict=True):
            relu(row, out=out).sum()
        return y
