"""Builds on its first call."""

import torch
from native import elementwise


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.relu = None

    def forward(self, x):
        if self.relu is None:
            self.relu = elementwise("fmaxf(v, 0)")
        return self.relu(x)
