"""A product of so many positive terms that half of them estimate it well."""

import torch


class Model(torch.nn.Module):
    def forward(self, a, b):
        return torch.relu(a @ b)


def get_inputs():
    return [torch.rand(32, 32768), torch.rand(32768, 32)]


def get_init_inputs():
    return []
