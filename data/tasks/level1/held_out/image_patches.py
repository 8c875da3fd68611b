import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """Lays out every 3 x 3 patch as a column."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return F.unfold(x, kernel_size=3, padding=1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(8, 16, 64, 64)]


def get_init_inputs() -> list[int]:
    return []
