"""Most of its time goes to counting an integer input."""

import torch


class Model(torch.nn.Module):
    def forward(self, x, ids):
        return torch.relu(x) * torch.bincount(ids, minlength=256)


def get_inputs():
    return [torch.randn(8, 256), torch.randint(0, 256, (1000000,))]


def get_init_inputs():
    return []
