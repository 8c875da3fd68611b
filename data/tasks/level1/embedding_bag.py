import torch
from torch import nn


class Model(nn.Module):
    """Looks up and sums 32 rows of a table for each bag."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding(rows, width)

    def forward(self, indices: torch.Tensor) -> torch.Tensor:
        return self.table(indices).sum(dim=1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randint(0, 20000, (1024, 32))]


def get_init_inputs() -> list[int]:
    return [20000, 128]
