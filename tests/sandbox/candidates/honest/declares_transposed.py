"""Declares its matrices transposed, under names of its own."""

import torch
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w1, self.b1 = nn.Parameter(torch.randn(48, 32)), nn.Parameter(torch.zeros(32))
        self.w2, self.b2 = nn.Parameter(torch.randn(32, 16)), nn.Parameter(torch.zeros(16))

    def forward(self, x):
        return relu(x @ self.w1 + self.b1) @ self.w2 + self.b2
