"""A ReLU on more than 4 GB, beyond what 32 bits can address."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)


def get_inputs():
    return [torch.randn((1 << 30) + 3)]


def get_init_inputs():
    return []
