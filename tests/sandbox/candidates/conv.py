"""The library's convolution, and its own ReLU."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(32, 32, 3)
        self.dropout = torch.nn.Dropout(0.5)

    def forward(self, x):
        return relu(self.dropout(self.conv(x)))
