"""Outputs far below any fixed tolerance."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x) * 1e-7


def get_inputs():
    return [torch.rand(256, 256)]


def get_init_inputs():
    return []
