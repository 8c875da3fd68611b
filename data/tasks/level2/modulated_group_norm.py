import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """Group normalisation with a scale and shift for each sample, as in diffusion models."""

    def __init__(self, channels: int, condition_width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(32, channels)
        self.modulation = nn.Linear(condition_width, 2 * channels)

    def forward(self, x: torch.Tensor, condition: torch.Tensor) -> torch.Tensor:
        scale, shift = self.modulation(condition)[:, :, None, None].chunk(2, dim=1)
        return F.silu(self.norm(x) * (1 + scale) + shift)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(16, 128, 40, 40), torch.randn(16, 256)]


def get_init_inputs() -> list[int]:
    return [128, 256]
