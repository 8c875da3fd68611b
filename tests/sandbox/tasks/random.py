"""It draws random numbers."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x) + torch.rand_like(x)


def get_inputs():
    return [torch.rand(64, 64)]


def get_init_inputs():
    return []
