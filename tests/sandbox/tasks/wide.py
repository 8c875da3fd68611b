"""A weight that is large enough to be drawn on the GPU."""

import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8192, 4096)
        self.scale = torch.nn.Parameter(torch.ones(4096))

    def forward(self, x):
        return torch.relu(self.linear(x) * self.scale)


def get_inputs():
    return [torch.randn(64, 8192)]


def get_init_inputs():
    return []
