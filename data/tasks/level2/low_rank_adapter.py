import torch
from torch import nn


class Model(nn.Module):
    """A linear layer with a scaled low-rank update."""

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.base = nn.Linear(width, width)
        self.down = nn.Linear(width, rank, bias=False)
        self.up = nn.Linear(rank, width, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.base(x) + 2 * self.up(self.down(x))


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(2048, 768)]


def get_init_inputs() -> list[int]:
    return [768, 16]
