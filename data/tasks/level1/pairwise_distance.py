import torch
from torch import nn


class Model(nn.Module):
    """Manhattan distances between two sets of points."""

    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return torch.cdist(a, b, p=1.0)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(768, 64), torch.randn(1024, 64)]


def get_init_inputs() -> list[int]:
    return []
