"""Takes 4 GB."""

import time

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        blocks = [b"x" * (64 << 20) for _ in range(64)]
        time.sleep(3600)
        return blocks
