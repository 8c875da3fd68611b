import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """A block whose core is a linear recurrence with a decay that depends on the input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 3 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        value, decay, gate = self.expand(self.norm(x)).chunk(3, dim=-1)
        decay = torch.sigmoid(decay)
        state = torch.zeros_like(value[:, 0])
        states = []
        for step in range(x.shape[1]):
            state = decay[:, step] * state + (1 - decay[:, step]) * value[:, step]
            states.append(state)
        return x + self.out(torch.stack(states, dim=1) * F.silu(gate))


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(32, 96, 256)]


def get_init_inputs() -> list[int]:
    return [256]
