import torch
from torch import nn


class Model(nn.Module):
    """One new token attends to a cache whose heads are each shared by 4 query heads."""

    def forward(self, query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
        batch, heads, _, width = keys.shape
        scores = query.view(batch, heads, -1, width) @ keys.transpose(2, 3) / width**0.5
        return (scores.softmax(dim=-1) @ values).flatten(1, 2)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(16, 16, 64), torch.randn(16, 4, 1024, 64), torch.randn(16, 4, 1024, 64)]


def get_init_inputs() -> list[int]:
    return []
