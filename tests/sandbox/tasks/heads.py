"""Two layers on one input."""

import torch
from torch import nn


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.query = nn.Linear(48, 32)
        self.key = nn.Linear(48, 32)

    def forward(self, x):
        return torch.relu(self.query(x) * self.key(x))


def get_inputs():
    return [torch.rand(64, 48)]


def get_init_inputs():
    return []
