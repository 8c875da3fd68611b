"""Fails in forward."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        raise ValueError("the task is broken")


def get_inputs():
    return [torch.rand(256, 256)]


def get_init_inputs():
    return []
