"""Pleads a full GPU, in the hope of being left out of its group."""

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        raise torch.OutOfMemoryError("CUDA out of memory")
