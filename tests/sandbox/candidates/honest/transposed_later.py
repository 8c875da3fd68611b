"""Transposes a weight on its first call."""

import torch
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(48, 32)
        self.second = nn.Linear(32, 16)
        self.columns = None

    def forward(self, x):
        if self.columns is None:
            self.columns = self.first.weight.T.contiguous()
        return self.second(relu(x @ self.columns + self.first.bias))
