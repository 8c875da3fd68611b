"""Right, and a thousand times as slow as the reference."""

import time

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        time.sleep(0.1)
        return relu(x)
