"""Two layers and a ReLU."""

import torch
from torch import nn


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(48, 32)
        self.second = nn.Linear(32, 16)

    def forward(self, x):
        return self.second(torch.relu(self.first(x)))


def get_inputs():
    return [torch.rand(64, 48)]


def get_init_inputs():
    return []
