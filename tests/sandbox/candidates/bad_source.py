"""Does not compile."""

import torch
from native import elementwise

broken = elementwise("undeclared_name")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return broken(x)
