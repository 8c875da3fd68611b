import torch
from torch import nn


class Model(nn.Module):
    """A recommender: embeddings and dense features meet in pairwise dot products."""

    def __init__(self, features: int, fields: int, rows: int, width: int) -> None:
        super().__init__()
        self.bottom = nn.Sequential(nn.Linear(features, 128), nn.ReLU(), nn.Linear(128, width))
        self.table = nn.Embedding(rows, width)
        self.top = nn.Sequential(nn.Linear(width + (fields + 1) ** 2, 256), nn.ReLU(), nn.Linear(256, 4))

    def forward(self, dense: torch.Tensor, categories: torch.Tensor) -> torch.Tensor:
        vectors = torch.cat([self.bottom(dense).unsqueeze(1), self.table(categories)], dim=1)
        products = vectors @ vectors.transpose(1, 2) / vectors.shape[2] ** 0.5
        return self.top(torch.cat([vectors[:, 0], products.flatten(1)], dim=1))


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(4096, 13), torch.randint(0, 10000, (4096, 15))]


def get_init_inputs() -> list[int]:
    return [13, 15, 10000, 32]
