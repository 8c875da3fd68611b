import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """Gated causal convolutions of growing dilation, whose outputs are summed."""

    def __init__(self, channels: int, layers: int) -> None:
        super().__init__()
        self.dilated = nn.ModuleList(
            nn.Conv1d(channels, 2 * channels, 2, dilation=2**layer) for layer in range(layers)
        )
        self.mixes = nn.ModuleList(nn.Conv1d(channels, channels, 1) for _ in range(layers))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        total = torch.zeros_like(x)
        for dilated, mix in zip(self.dilated, self.mixes, strict=True):
            signal, gate = dilated(F.pad(x, (dilated.dilation[0], 0))).chunk(2, dim=1)
            y = mix(torch.tanh(signal) * torch.sigmoid(gate))
            x, total = x + y, total + y
        return total


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(8, 32, 2048)]


def get_init_inputs() -> list[int]:
    return [32, 4]
