import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """The gated activation of a Llama feed-forward layer."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        gate, value = x.chunk(2, dim=-1)
        return F.silu(gate) * value


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(2048, 4096)]


def get_init_inputs() -> list[int]:
    return []
