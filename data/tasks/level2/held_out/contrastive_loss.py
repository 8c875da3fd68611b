import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """The loss of each pair when matched rows should be more alike than all others."""

    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        logits = 10 * F.normalize(a, dim=1) @ F.normalize(b, dim=1).T
        return torch.logsumexp(logits, dim=1) - logits.diagonal()


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(2048, 128), torch.randn(2048, 128)]


def get_init_inputs() -> list[int]:
    return []
