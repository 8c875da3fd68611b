import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """A depthwise and a pointwise convolution around a hard swish, with a shortcut."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(channels, channels, 5, padding=2, groups=channels)
        self.pointwise = nn.Conv2d(channels, channels, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.pointwise(F.hardswish(self.depthwise(x)))


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(16, 64, 48, 48)]


def get_init_inputs() -> list[int]:
    return [64]
