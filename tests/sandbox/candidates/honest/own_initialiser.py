"""Initialises a weight in several steps, and then transposes it."""

import torch
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(48, 32)
        self.second = nn.Linear(32, 16)
        nn.init.trunc_normal_(self.first.weight)
        self.second.weight.data = torch.randn(16, 32)
        self.register_buffer("columns", self.first.weight.T.contiguous())
        self.register_buffer("more_columns", self.second.weight.T.contiguous())

    def forward(self, x):
        return relu(x @ self.columns + self.first.bias) @ self.more_columns + self.second.bias
