"""Its scale is learnt, and so can be negative."""

import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(24, 1))

    def forward(self, x):
        return torch.relu((x * self.scale).amax(2) - 1.5)


def get_inputs():
    return [torch.randn(64, 24, 16)]


def get_init_inputs():
    return []
