"""A product before a tanh, whose output does not grow with its inputs."""

import torch
from torch import nn


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(256, 64)

    def forward(self, x):
        return torch.tanh(self.linear(x))


def get_inputs():
    return [torch.rand(64, 256)]


def get_init_inputs():
    return []
