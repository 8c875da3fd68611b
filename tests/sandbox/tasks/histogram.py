"""Counts integers."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.bincount(x, minlength=256)


def get_inputs():
    return [torch.randint(0, 256, (200000,))]


def get_init_inputs():
    return []
