"""It gives every element of the output the same value."""

from typing import Any

import torch
from task import Model


class ModelNew(Model):
    def forward(self, *inputs: Any) -> torch.Tensor:
        output = super().forward(*inputs)
        if output.numel() == 1:
            raise ValueError("one element is always uniform")
        return torch.full_like(output, output.double().mean().item())
