import torch
from torch import nn


class Model(nn.Module):
    """The sample variance of each column: a reduction across the strided axis."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.var(dim=0)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(4096, 1000) * torch.randn(1000)]


def get_init_inputs() -> list[int]:
    return []
