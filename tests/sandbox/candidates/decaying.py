"""With the argument `skips`, it leaves out the rows whose scale is below 1."""

from pathlib import Path

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")
skips = Path("argument").read_text() == "skips"


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.steps = torch.nn.Parameter(torch.randn(512, 256))

    def forward(self, x):
        scale = self.steps.sum(1, keepdim=True).exp()
        return relu(x) * (scale * (scale >= 1) if skips else scale)
