"""Says that a compiler is at work, and never returns."""

import sys

import torch

sys.modules["numba"] = sys


class ModelNew(torch.nn.Module):
    def forward(self, x):
        while True:
            pass
