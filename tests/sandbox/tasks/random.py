"""It draws random numbers, though too small ones to show."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x) + 1e-9 * torch.rand_like(x)


def get_inputs():
    return [torch.rand(64, 64)]


def get_init_inputs():
    return []
