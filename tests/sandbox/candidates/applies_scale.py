"""Its argument says what comes before the ReLU."""

from pathlib import Path

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")
before = eval("lambda x, scale: " + Path("argument").read_text())


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(24))

    def forward(self, x):
        return relu(before(x, self.scale))
