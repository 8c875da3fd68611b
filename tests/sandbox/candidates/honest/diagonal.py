"""Its kernel decides few elements of the output."""

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return torch.diag_embed(relu(x))
