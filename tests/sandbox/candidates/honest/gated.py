"""Folds a factor into its weight, which has to come after the scaling of the weight."""

import torch
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(48, 64)
        self.linear.weight.data.mul_(2)
        self.linear.bias.data.mul_(2)

    def forward(self, x):
        return relu(self.linear(x).amin(2).sum(1)) / 2
