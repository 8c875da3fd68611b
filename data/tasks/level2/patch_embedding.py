import torch
from torch import nn


class Model(nn.Module):
    """Projects 8 x 8 patches, adds their positions and normalises them."""

    def __init__(self, patches: int, width: int) -> None:
        super().__init__()
        self.projection = nn.Conv2d(3, width, kernel_size=8, stride=8)
        self.positions = nn.Parameter(torch.randn(patches, width))
        self.norm = nn.LayerNorm(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.norm(self.projection(x).flatten(2).transpose(1, 2) + self.positions)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(32, 3, 128, 128)]


def get_init_inputs() -> list[int]:
    return [256, 256]
