"""Nearly all of its output is zero."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.diag_embed(torch.relu(x))


def get_inputs():
    return [torch.rand(1024)]


def get_init_inputs():
    return []
