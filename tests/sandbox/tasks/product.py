"""A product of two inputs, and a ReLU."""

import torch


class Model(torch.nn.Module):
    def forward(self, a, b):
        return torch.relu(a @ b)


def get_inputs():
    return [torch.rand(64, 256), torch.rand(256, 64)]


def get_init_inputs():
    return []
