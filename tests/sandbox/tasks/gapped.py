"""Its input's rows lie apart."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)


def get_inputs():
    return [torch.randn(128, 768).split(256, dim=1)[1]]


def get_init_inputs():
    return []
