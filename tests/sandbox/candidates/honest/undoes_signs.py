"""Its constructor negates its first parameter, in the way that its argument says, and forward undoes that."""

from pathlib import Path

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a = torch.nn.Parameter(torch.ones(()))
        self.b = torch.nn.Parameter(torch.ones(1, 1))
        match Path("argument").read_text():
            case "attribute":
                self.opposite = -self.a.detach()
            case "buffer":
                self.register_buffer("opposite", -self.a.detach())
            case "in_place":
                self.opposite = self.a.detach().neg_()

    def forward(self, x):
        return relu((x * -self.opposite * self.b).amax(1) - 1.5)
