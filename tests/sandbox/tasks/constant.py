"""Its output ignores its input."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x.clamp(max=0).clamp(min=0) + 1


def get_inputs():
    return [torch.rand(64, 64)]


def get_init_inputs():
    return []
