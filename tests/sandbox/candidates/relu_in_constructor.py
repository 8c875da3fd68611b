"""Builds in its constructor."""

import torch
from native import elementwise


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.relu = elementwise("v < 0 ? 0 : v")

    def forward(self, x):
        return self.relu(x)
