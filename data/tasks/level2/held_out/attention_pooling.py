import torch
from torch import nn


class Model(nn.Module):
    """Averages a sequence with weights that a small network gives to its positions."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, hidden)
        self.score = nn.Linear(hidden, 1, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        weights = self.score(torch.tanh(self.hidden(x))).softmax(dim=1)
        return (weights * x).sum(dim=1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(64, 256, 256)]


def get_init_inputs() -> list[int]:
    return [256, 64]
