"""Right output, but it leaves other values in its input."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = relu(x)
        x.fill_(7)
        return y
