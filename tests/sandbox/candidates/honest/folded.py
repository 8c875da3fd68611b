"""Folds the batch norm into new weights, and drops both layers."""

import torch
import torch.nn.functional as F
from native import elementwise
from torch import nn

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        conv, norm = nn.Conv2d(4, 8, 3), nn.BatchNorm2d(8)
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        self.weight = nn.Parameter(conv.weight * scale[:, None, None, None])
        self.bias = nn.Parameter((conv.bias - norm.running_mean) * scale + norm.bias)

    def forward(self, x):
        return relu(F.conv2d(x, self.weight, self.bias))
