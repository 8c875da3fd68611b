import torch
from torch import nn


def mlp(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width))


class MixerLayer(nn.Module):
    def __init__(self, patches: int, width: int) -> None:
        super().__init__()
        self.patch_norm = nn.LayerNorm(width)
        self.patch_mlp = mlp(patches)
        self.channel_norm = nn.LayerNorm(width)
        self.channel_mlp = mlp(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.patch_mlp(self.patch_norm(x).transpose(1, 2)).transpose(1, 2)
        return x + self.channel_mlp(self.channel_norm(x))


class Model(nn.Module):
    """Two layers that mix across patches and then across channels."""

    def __init__(self, patches: int, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(MixerLayer(patches, width) for _ in range(2))
        self.norm = nn.LayerNorm(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            x = layer(x)
        return self.norm(x).mean(dim=1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(32, 64, 192)]


def get_init_inputs() -> list[int]:
    return [64, 192]
