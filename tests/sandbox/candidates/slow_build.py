"""Its compiler takes five seconds."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0", extra_ldflags=["`sleep 5`"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return relu(x)
