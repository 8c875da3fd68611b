import torch
from torch import nn


class Model(nn.Module):
    """Labels each point of a cloud from its own features and their maximum over the cloud."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(3, 64), nn.ReLU(), nn.Linear(64, width), nn.LayerNorm(width))
        self.decoder = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, classes))

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        local = self.encoder(points)
        context = local.amax(dim=1, keepdim=True).expand_as(local)
        return self.decoder(torch.cat([local, context], dim=-1))


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(16, 1024, 3)]


def get_init_inputs() -> list[int]:
    return [128, 12]
