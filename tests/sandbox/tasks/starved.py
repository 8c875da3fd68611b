"""Fails as if another process had filled the GPU."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        raise torch.OutOfMemoryError("CUDA out of memory")


def get_inputs():
    return [torch.rand(256, 256)]


def get_init_inputs():
    return []
