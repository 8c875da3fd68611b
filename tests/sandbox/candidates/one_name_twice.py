"""Two extensions under one name."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")
negate = elementwise("-v")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return relu(negate(-x))
