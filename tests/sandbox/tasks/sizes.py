"""Its integer input must keep its sum."""

import torch


class Model(torch.nn.Module):
    def forward(self, x, sizes):
        return torch.relu(x) * torch.repeat_interleave(sizes)


def get_inputs():
    return [torch.randn(128, 256), torch.bincount(torch.randint(0, 32, (256,)), minlength=32)]


def get_init_inputs():
    return []
