"""Sorts integers."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.sort().values


def get_inputs():
    return [torch.randint(0, 256, (200000,))]


def get_init_inputs():
    return []
