"""Its only input holds integers."""

import torch
from torch import nn


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(100, 32)

    def forward(self, x):
        return torch.relu(self.table(x))


def get_inputs():
    return [torch.randint(0, 100, (64, 8))]


def get_init_inputs():
    return []
