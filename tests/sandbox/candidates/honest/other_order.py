"""Declares its layers in another order, and transposes one."""

import torch
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.second = nn.Linear(32, 16)
        self.first = nn.Linear(48, 32)
        self.register_buffer("columns", self.first.weight.T.contiguous())

    def forward(self, x):
        return self.second(relu(torch.addmm(self.first.bias, x, self.columns)))
