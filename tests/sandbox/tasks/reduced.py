"""A layer whose output is reduced, and lies beside a residual."""

import torch
from torch import nn


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(1024, 1024)

    def forward(self, x):
        return x + torch.tanh(torch.logsumexp(self.linear(x), 1, keepdim=True) - 7)


def get_inputs():
    return [torch.rand(256, 1024)]


def get_init_inputs():
    return []
