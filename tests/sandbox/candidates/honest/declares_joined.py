"""Declares one layer for two."""

import torch
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.both = nn.Linear(48, 64)

    def forward(self, x):
        query, key = self.both(x).chunk(2, 1)
        return relu(query * key)
