"""A ReLU on 16 MB, from which inputs are made on the device."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)


def get_inputs():
    return [torch.rand(2048, 2048)]


def get_init_inputs():
    return []
