"""One number, which a part of the data estimates well."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return (x * x).mean()


def get_inputs():
    return [torch.rand(2048, 1024)]


def get_init_inputs():
    return []
