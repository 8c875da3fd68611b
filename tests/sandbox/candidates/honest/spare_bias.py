"""Has a bias of zeros that the reference lacks."""

import torch
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Linear(48, 32)
        self.second = nn.Linear(32, 16)
        self.spare = nn.Parameter(torch.zeros(32))

    def forward(self, x):
        return self.second(relu(self.first(x) + self.spare))
