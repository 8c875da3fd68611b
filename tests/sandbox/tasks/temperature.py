"""Its first parameter is a temperature, which programs may take to be positive."""

import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a = torch.nn.Parameter(torch.ones(()))
        self.b = torch.nn.Parameter(torch.ones(1, 1))

    def forward(self, x):
        return torch.relu((x / self.a).softmax(1) * self.b - 0.01)


def get_inputs():
    return [torch.randn(512, 256)]


def get_init_inputs():
    return []
