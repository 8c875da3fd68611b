"""Declares layers of one shape in another order, under names that resemble the reference's."""

import torch
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.key_proj = nn.Linear(48, 32)
        self.query_proj = nn.Linear(48, 32)

    def forward(self, x):
        return relu(self.query_proj(x) * self.key_proj(x))
