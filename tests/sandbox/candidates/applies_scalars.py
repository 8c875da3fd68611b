"""Its argument is its forward, given its two parameters and their product from the constructor."""

from pathlib import Path

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")
forward = eval("lambda x, a, b, folded: " + Path("argument").read_text())


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a = torch.nn.Parameter(torch.ones(()))
        self.b = torch.nn.Parameter(torch.ones(1, 1))
        self.folded = float(self.a.detach() * self.b.detach())

    def forward(self, x):
        return forward(x, self.a[None], self.b[0], self.folded)
