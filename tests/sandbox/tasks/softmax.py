"""All outputs are tiny, and nearly equal."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.softmax(x, 1)


def get_inputs():
    return [torch.rand(2, 65536)]


def get_init_inputs():
    return []
