"""A product whose rounding a sum averages out."""

import torch


class Model(torch.nn.Module):
    def forward(self, a, b):
        return torch.sigmoid(a @ b).sum(1)


def get_inputs():
    return [torch.randn(64, 64) / 8, torch.randn(64, 1024) / 8]


def get_init_inputs():
    return []
