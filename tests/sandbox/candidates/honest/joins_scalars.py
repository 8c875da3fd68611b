"""Declares one vector for two scalars."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.both = torch.nn.Parameter(torch.ones(2))

    def forward(self, x):
        return relu((x * self.both[0] * self.both[1]).amax(1) - 1.5)
