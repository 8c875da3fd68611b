"""A product that takes nearly all the time on a GPU."""

import torch


class Model(torch.nn.Module):
    def forward(self, a, b):
        return torch.relu(a @ b)


def get_inputs():
    return [torch.rand(1024, 16384), torch.rand(16384, 1024)]


def get_init_inputs():
    return []
