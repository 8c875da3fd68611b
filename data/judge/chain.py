"""Elementwise operators, of which the ReLU is the least."""

import torch
from torch import nn

ROWS, WIDTH = (16384, 2048) if torch.cuda.is_available() else (256, 512)


class Model(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(torch.sqrt(x * x + 1) * 0.5 + self.bias)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(ROWS, WIDTH)]


def get_init_inputs() -> list[int]:
    return [WIDTH]
