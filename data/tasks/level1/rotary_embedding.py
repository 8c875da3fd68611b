import torch
from torch import nn


class Model(nn.Module):
    """Rotates the halves of each head by an angle that depends on the position."""

    def forward(self, x: torch.Tensor, angles: torch.Tensor) -> torch.Tensor:
        low, high = x.chunk(2, dim=-1)
        cos, sin = angles.cos(), angles.sin()
        return torch.cat([low * cos - high * sin, high * cos + low * sin], dim=-1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(4, 16, 512, 128), torch.randn(512, 64)]


def get_init_inputs() -> list[int]:
    return []
