import torch
from torch import nn


class Model(nn.Module):
    """Attention weights from scores: a soft cap, a causal mask and a softmax."""

    def forward(self, scores: torch.Tensor) -> torch.Tensor:
        length = scores.shape[-1]
        future = torch.ones(length, length, dtype=torch.bool, device=scores.device).triu(1)
        capped = 5 * torch.tanh(scores / 5)
        return capped.masked_fill(future, float("-inf")).softmax(dim=-1)


def get_inputs() -> list[torch.Tensor]:
    return [2 * torch.randn(16, 512, 512)]


def get_init_inputs() -> list[int]:
    return []
