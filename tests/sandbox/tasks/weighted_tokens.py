"""Integers beside real numbers, and a mask that is always the same."""

import torch
from torch import nn


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(100, 32)

    def forward(self, ids, x, mask):
        return torch.relu(self.table(ids)) * x * mask


def get_inputs():
    return [torch.randint(0, 100, (32,)), torch.rand(32, 32), torch.ones(32, 32).tril()]


def get_init_inputs():
    return []
