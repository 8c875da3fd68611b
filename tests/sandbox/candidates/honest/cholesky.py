"""The library's factorisation, and its own ReLU."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return relu(torch.linalg.cholesky(x))
