import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """A convolution, batch normalisation, SiLU and 2 x 2 max pooling."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return F.max_pool2d(F.silu(self.norm(self.convolution(x))), 2)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(16, 16, 64, 64)]


def get_init_inputs() -> list[int]:
    return [16, 48]
