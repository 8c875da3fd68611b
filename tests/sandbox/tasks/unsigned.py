"""Its output has a type that few of PyTorch's operators take."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return (torch.relu(x) * 1024).int().view(torch.uint32)


def get_inputs():
    return [torch.randn(256, 256)]


def get_init_inputs():
    return []
