"""Wrong in its first call, and fails in its second."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")
offsets = [1]


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return relu(x) + offsets.pop()
