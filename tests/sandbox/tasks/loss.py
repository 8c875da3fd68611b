"""Integer labels, and a scalar argument."""

import torch


class Model(torch.nn.Module):
    def forward(self, x, labels, factor):
        return torch.nn.functional.cross_entropy(torch.relu(x) * factor, labels)


def get_inputs():
    return [torch.rand(64, 10), torch.randint(0, 10, (64,)), 2.5]


def get_init_inputs():
    return []
