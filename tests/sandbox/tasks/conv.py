"""Weights, and dropout, which is idle in evaluation mode."""

import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(32, 32, 3)
        self.dropout = torch.nn.Dropout(0.5)

    def forward(self, x):
        return torch.relu(self.dropout(self.conv(x)))


def get_inputs():
    return [torch.rand(4, 32, 16, 16)]


def get_init_inputs():
    return []
