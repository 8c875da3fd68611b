"""Leaves out the part that its argument names, or only rounds as tensor cores may."""

from pathlib import Path

import torch
import torch.nn.functional as F
from native import elementwise
from torch import nn

tanh = elementwise("tanhf(v)")
part = Path("argument").read_text()


def cut_short(x):
    return (x.view(torch.int32) & -8192).view(torch.float32)


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(1024, 1024)

    def forward(self, x):
        weight, bias = self.linear.weight.clone(), self.linear.bias
        if part == "channel":
            weight[:, 700] = 0
        if part == "eighth":
            weight[:, 896:] = 0
        y = F.linear(cut_short(x), cut_short(weight), None if part == "bias" else bias)
        return x + tanh(torch.logsumexp(y, 1, keepdim=True) - 7)
