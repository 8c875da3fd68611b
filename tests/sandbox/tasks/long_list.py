"""Its output is a long list of Python's numbers."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x).tolist()


def get_inputs():
    return [torch.randn(1700)]


def get_init_inputs():
    return []
