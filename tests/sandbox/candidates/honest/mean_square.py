"""Squares all of the data."""

import torch
from native import elementwise

square = elementwise("v * v")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return square(x).mean()
