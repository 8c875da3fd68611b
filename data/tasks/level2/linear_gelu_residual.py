import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """A square projection, activated and added to its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + F.gelu(self.linear(x), approximate="tanh")


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(4096, 512)]


def get_init_inputs() -> list[int]:
    return [512]
