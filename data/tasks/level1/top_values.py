import torch
from torch import nn


class Model(nn.Module):
    """The 8 largest values of each row, in descending order."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.topk(8, dim=1).values


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(2048, 2048) + 2 * torch.randn(2048, 1)]


def get_init_inputs() -> list[int]:
    return []
