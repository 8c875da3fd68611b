"""A product with a weight that is declared by hand."""

import torch
from torch import nn


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(64, 256))

    def forward(self, x):
        return torch.relu(x @ self.weight.t() * 0.5)


def get_inputs():
    return [torch.rand(32, 256)]


def get_init_inputs():
    return []
