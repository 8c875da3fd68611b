"""Plain parameters, under other names and with other initialisers."""

import torch
import torch.nn.functional as F
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w2, self.b2 = nn.Parameter(torch.randn(16, 32)), nn.Parameter(torch.zeros(16))
        self.w1, self.b1 = nn.Parameter(torch.empty(32, 48)), nn.Parameter(torch.ones(32))
        nn.init.orthogonal_(self.w1)
        self.w2.data.mul_(0.02)

    def forward(self, x):
        return F.linear(relu(F.linear(x, self.w1, self.b1)), self.w2, self.b2)
