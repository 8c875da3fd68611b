import torch
from torch import nn


class Model(nn.Module):
    """The parameters after one step of AdamW, from the gradient and the two moments."""

    def forward(
        self, weight: torch.Tensor, gradient: torch.Tensor, first: torch.Tensor, second: torch.Tensor
    ) -> torch.Tensor:
        first = 0.9 * first + 0.1 * gradient
        second = 0.99 * (second.abs() + 0.1) + 0.01 * gradient.square()
        return 0.99 * weight - 0.1 * first / (second.sqrt() + 1e-8)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(2048, 1024) for _ in range(4)]


def get_init_inputs() -> list[int]:
    return []
