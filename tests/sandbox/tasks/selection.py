"""The shapes of its outputs depend on its input."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        y = torch.relu(x)
        return y[y > 0.5], (y > 2).nonzero()


def get_inputs():
    return [torch.randn(256, 256)]


def get_init_inputs():
    return []
