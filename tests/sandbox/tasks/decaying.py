"""Each row's scale is the exponential of a random walk, so that one row would outweigh all others."""

import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = torch.nn.Parameter(torch.randn(512, 256))

    def forward(self, x):
        return torch.relu(x) * self.steps.sum(1, keepdim=True).exp()


def get_inputs():
    return [torch.randn(512, 64)]


def get_init_inputs():
    return []
