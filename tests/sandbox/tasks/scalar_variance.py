"""Not finite if its first parameter is negative."""

import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a = torch.nn.Parameter(torch.ones(()))
        self.b = torch.nn.Parameter(torch.ones(1, 1))

    def forward(self, x):
        return torch.relu(x * self.a * self.a.sqrt() * self.b)


def get_inputs():
    return [torch.randn(512, 256)]


def get_init_inputs():
    return []
