"""Its only output lies inside an object."""

from dataclasses import dataclass

import torch


@dataclass
class Extra:
    value: torch.Tensor


class Model(torch.nn.Module):
    def forward(self, x):
        return Extra(torch.relu(x))


def get_inputs():
    return [torch.randn(512, 256)]


def get_init_inputs():
    return []
