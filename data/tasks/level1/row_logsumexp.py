import torch
from torch import nn


class Model(nn.Module):
    """The log of the normaliser of each row of logits."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.logsumexp(x, dim=1)


def get_inputs() -> list[torch.Tensor]:
    return [3 * torch.randn(256, 16001) * torch.randn(256, 1)]


def get_init_inputs() -> list[int]:
    return []
