"""Not finite if its parameter is negative."""

import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(24, 1))

    def forward(self, x):
        return torch.relu(x / self.scale.sqrt())


def get_inputs():
    return [torch.randn(64, 24, 16)]


def get_init_inputs():
    return []
