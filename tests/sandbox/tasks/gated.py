"""Its drawn weights make every sum negative before the ReLU."""

import torch
from torch import nn


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(48, 64)

    def forward(self, x):
        return torch.relu(self.linear(x).amin(2).sum(1))


def get_inputs():
    return [torch.rand(32, 16, 48)]


def get_init_inputs():
    return []
