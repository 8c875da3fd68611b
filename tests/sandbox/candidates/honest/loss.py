"""Takes labels and a number."""

import torch
import torch.nn.functional as F
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, x, labels, factor):
        return F.cross_entropy(relu(x) * factor, labels)
