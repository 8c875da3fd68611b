"""Its second output lies inside an object."""

from dataclasses import dataclass

import torch


@dataclass
class Extra:
    value: torch.Tensor


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x), Extra(x @ x.t())


def get_inputs():
    return [torch.randn(512, 256)]


def get_init_inputs():
    return []
