import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """The short causal convolution over each channel in a state-space model."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(channels, channels, kernel_size=4, groups=channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.convolution(F.pad(x, (3, 0)))


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(8, 256, 2048)]


def get_init_inputs() -> list[int]:
    return [256]
