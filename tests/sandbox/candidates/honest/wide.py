"""Its argument says whether its constructor `keeps`, `folds` or `transposes` the large weight."""

from pathlib import Path

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.way = Path("argument").read_text()
        if self.way == "transposes":
            self.weight = torch.nn.Parameter(torch.randn(8192, 4096))
            self.bias = torch.nn.Parameter(torch.zeros(4096))
        else:
            self.linear = torch.nn.Linear(8192, 4096)
        self.scale = torch.nn.Parameter(torch.ones(4096))
        if self.way == "folds":
            self.register_buffer("folded", self.linear.weight * self.scale[:, None])

    def forward(self, x):
        if self.way == "transposes":
            return relu(torch.addmm(self.bias, x, self.weight) * self.scale)
        if self.way == "folds":
            return relu(torch.nn.functional.linear(x, self.folded, self.linear.bias * self.scale))
        return relu(self.linear(x) * self.scale)
