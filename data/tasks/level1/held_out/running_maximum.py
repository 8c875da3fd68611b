import torch
from torch import nn


class Model(nn.Module):
    """The largest value so far along each row."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.cummax(dim=1).values


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(1024, 4096)]


def get_init_inputs() -> list[int]:
    return []
