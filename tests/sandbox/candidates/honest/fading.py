"""Right."""

import torch
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(32, 32) for _ in range(8))
        for layer in self.layers:
            nn.init.normal_(layer.weight, 0, 0.01)

    def forward(self, x):
        for layer in self.layers:
            x = relu(layer(x))
        return x
