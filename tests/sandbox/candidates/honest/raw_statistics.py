"""Holds the batch norm in tensors of its own."""

import torch
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(4, 8, 3)
        self.gamma, self.beta = nn.Parameter(torch.ones(8, 1, 1)), nn.Parameter(torch.zeros(8, 1, 1))
        self.register_buffer("mean", torch.zeros(8, 1, 1))
        self.register_buffer("variance", torch.ones(8, 1, 1))
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        return relu((self.conv(x) - self.mean) / (self.variance + 1e-5).sqrt() * self.gamma + self.beta)
