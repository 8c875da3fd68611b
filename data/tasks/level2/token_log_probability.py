import torch
from torch import nn
from torch.nn import functional as F


class Model(nn.Module):
    """The log-probability that an output layer gives to each chosen token."""

    def __init__(self, width: int, vocabulary: int) -> None:
        super().__init__()
        self.head = nn.Linear(width, vocabulary, bias=False)

    def forward(self, x: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        log_probabilities = F.log_softmax(self.head(x) / 0.9, dim=-1)
        return log_probabilities.gather(1, tokens.unsqueeze(1)).squeeze(1)


def get_inputs() -> list[torch.Tensor]:
    return [torch.randn(512, 256), torch.randint(0, 8000, (512,))]


def get_init_inputs() -> list[int]:
    return [256, 8000]
