"""One element is NaN."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = relu(x)
        y[3, 5] = float("nan")
        return y
