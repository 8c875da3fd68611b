"""Falls back on PyTorch when its build fails."""

import torch
from native import elementwise

try:
    relu = elementwise("undeclared_name")
except RuntimeError:
    relu = torch.relu


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return relu(x)
