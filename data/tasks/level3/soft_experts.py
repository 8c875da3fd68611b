import torch
from torch import nn


class Model(nn.Module):
    """A mixture of feed-forward experts, all of which see every token."""

    def __init__(self, width: int, experts: int) -> None:
        super().__init__()
        self.router = nn.Linear(width, experts)
        self.experts = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width)) for _ in range(experts)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        weights = self.router(x).softmax(dim=-1)
        outputs = torch.stack([expert(x) for expert in self.experts], dim=1)
        return self.norm(x + (weights.unsqueeze(-1) * outputs).sum(dim=1))


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(2048, 192)]


def get_init_inputs() -> list[int]:
    return [192, 6]
