import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """Moves channels into 2 x 2 blocks of pixels."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return F.pixel_shuffle(x, 2)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(8, 64, 96, 96)]


def get_init_inputs() -> list[int]:
    return []
