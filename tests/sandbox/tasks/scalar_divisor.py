"""It divides by a learnt number."""

import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(()))

    def forward(self, x):
        return torch.relu((x / self.scale).amax(1) - 1.5)


def get_inputs():
    return [torch.randn(4096, 1024)]


def get_init_inputs():
    return []
