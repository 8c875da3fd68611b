"""Leaves its product to torch.compile."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")
product = torch.compile(lambda a, b: a @ b, backend="eager", fullgraph=True)


class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        return relu(product(a, b))
