"""Two outputs, of which the second goes on beyond the 64 MB that are compared at once."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return x[0, :7] > 0, torch.relu(x)


def get_inputs():
    return [torch.randn(4099, 4099)]


def get_init_inputs():
    return []
