import torch
from torch import nn


class Model(nn.Module):
    """The correlations between the channels of each image."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        features = x.flatten(2)
        return features @ features.transpose(1, 2) / features.shape[2]


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(16, 96, 48, 48)]


def get_init_inputs() -> list[int]:
    return []
