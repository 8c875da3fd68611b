"""Its input equals its transpose."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)


def get_inputs():
    x = torch.rand(128, 128)
    return [x + x.T]


def get_init_inputs():
    return []
