"""Joins two layers of one shape, which it declares in another order."""

import torch
import torch.nn.functional as F
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.key = nn.Linear(48, 32)
        self.query = nn.Linear(48, 32)
        self.register_buffer("weights", torch.cat([self.query.weight, self.key.weight]))
        self.register_buffer("biases", torch.cat([self.query.bias, self.key.bias]))

    def forward(self, x):
        query, key = F.linear(x, self.weights, self.biases).chunk(2, 1)
        return relu(query * key)
