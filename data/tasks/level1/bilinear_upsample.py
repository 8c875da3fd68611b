import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """Doubles the height and width of feature maps."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return F.interpolate(x, scale_factor=2.0, mode="bilinear", align_corners=False)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(8, 32, 64, 64)]


def get_init_inputs() -> list[int]:
    return []
