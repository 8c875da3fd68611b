"""Has its kernel write to address 0."""

import torch
from native import elementwise

fault = elementwise("(((volatile float*)8)[i] = v, v)")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return fault(x)
