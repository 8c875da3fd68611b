import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """The cosine of the angle between corresponding rows."""

    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return F.cosine_similarity(a, b, dim=1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(4096, 768), torch.randn(4096, 768)]


def get_init_inputs() -> list[int]:
    return []
