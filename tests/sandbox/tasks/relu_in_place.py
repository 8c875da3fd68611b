"""A ReLU that overwrites its input."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.relu_()


def get_inputs():
    return [torch.randn(256, 256)]


def get_init_inputs():
    return []
