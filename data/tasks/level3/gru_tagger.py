import torch
from torch import nn


class Model(nn.Module):
    """A gated recurrent cell, stepped over a sequence, with class scores for every step."""

    def __init__(self, inputs: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.cell = nn.GRUCell(inputs, hidden)
        self.head = nn.Linear(hidden, classes)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        state = x.new_zeros(x.shape[1], self.cell.hidden_size)
        states = []
        for step in x:
            state = self.cell(step, state)
            states.append(state)
        return self.head(torch.stack(states))


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(48, 64, 96)]


def get_init_inputs() -> list[int]:
    return [96, 192, 20]
