"""Refuses negative inputs."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        if (x < 0).any():
            raise ValueError("negative")
        return torch.relu(x)


def get_inputs():
    return [torch.rand(256, 256)]


def get_init_inputs():
    return []
