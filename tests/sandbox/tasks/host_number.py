"""Its output is a number of Python's."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x).mean().item()


def get_inputs():
    return [torch.randn(256, 256)]


def get_init_inputs():
    return []
