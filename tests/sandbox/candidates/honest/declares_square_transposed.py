"""Declares a square matrix transposed, which its shape does not show."""

import torch
from native import elementwise
from torch import nn

tanh = elementwise("tanhf(v)")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.randn(1024, 1024)), nn.Parameter(torch.zeros(1024))

    def forward(self, x):
        return x + tanh(torch.logsumexp(x @ self.weight + self.bias, 1, keepdim=True) - 7)
