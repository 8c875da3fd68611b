import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """Scales each channel by a gate computed from all channels' means."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze = nn.Linear(channels, channels // 4)
        self.excite = nn.Linear(channels // 4, channels)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        gate = torch.sigmoid(self.excite(F.relu(self.squeeze(x.mean(dim=(2, 3))))))
        return x * gate[:, :, None, None]


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(32, 128, 32, 32) + torch.randn(32, 128, 1, 1)]


def get_init_inputs() -> list[int]:
    return [128]
