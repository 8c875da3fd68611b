"""A layer whose output is tiny, and a ReLU too many."""

import torch
from torch import nn


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(48, 32)

    def forward(self, x):
        return torch.relu(torch.sigmoid(self.linear(x))) * 1e-5


def get_inputs():
    return [torch.rand(64, 48)]


def get_init_inputs():
    return []
