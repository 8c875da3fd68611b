"""Two outputs."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        assert not x.is_contiguous()
        return relu(x), x.argmax(dim=1)
