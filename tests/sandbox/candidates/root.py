"""Right for the inputs that the task can take."""

import torch
from native import elementwise

root = elementwise("sqrtf(v > 0 ? v : 0)")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return root(x)
