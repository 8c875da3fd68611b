"""Prints without end."""

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        while True:
            print("x" * 65536)
