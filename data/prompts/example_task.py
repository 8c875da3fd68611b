import torch
from torch import nn


class Model(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.randn(width))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + self.bias)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(1024, 1000)]


def get_init_inputs() -> list[int]:
    return [1000]
