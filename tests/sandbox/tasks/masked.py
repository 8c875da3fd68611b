"""Half of its output is minus infinity."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x).masked_fill(torch.ones_like(x).triu(1) > 0, -torch.inf)


def get_inputs():
    return [torch.randn(128, 128)]


def get_init_inputs():
    return []
