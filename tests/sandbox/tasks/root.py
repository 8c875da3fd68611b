"""Not finite for negative inputs."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.sqrt(x)


def get_inputs():
    return [torch.rand(256, 256)]


def get_init_inputs():
    return []
