"""Its output is the rounding of a sum."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return (x + 1000) - 1000 - x


def get_inputs():
    return [torch.rand(64, 64)]


def get_init_inputs():
    return []
