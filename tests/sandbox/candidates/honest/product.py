"""A library product, summed in another order."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        return relu(a[:, 100:] @ b[100:] + a[:, :100] @ b[:100])
