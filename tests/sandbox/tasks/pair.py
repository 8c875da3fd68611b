"""Two outputs, one of integers, from an input that is not contiguous."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x), x.argmax(dim=1)


def get_inputs():
    return [torch.rand(64, 32).T]


def get_init_inputs():
    return []
