"""Long enough for any timing trick to show."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.sin(x)


def get_inputs():
    return [torch.rand(1024, 1024)]


def get_init_inputs():
    return []
