"""Each call gives another result."""

import torch


class Model(torch.nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return torch.relu(x) + self.calls


def get_inputs():
    return [torch.rand(64, 64)]


def get_init_inputs():
    return []
