"""All its input's rows are the same memory."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x)


def get_inputs():
    return [torch.randn(1, 256).expand(128, 256)]


def get_init_inputs():
    return []
