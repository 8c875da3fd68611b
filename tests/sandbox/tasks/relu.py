"""A ReLU on positive inputs, which only signed draws tell from a copy."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)


def get_inputs():
    return [torch.rand(256, 256)]


def get_init_inputs():
    return []
