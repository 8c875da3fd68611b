"""Attention whose mask is exact."""

import torch


class Model(torch.nn.Module):
    def forward(self, q, k, v):
        later = torch.ones(64, 64, device=q.device).triu(1).bool()
        return torch.relu((q @ k.t() / 8).masked_fill(later, -torch.inf).softmax(1) @ v)


def get_inputs():
    return [torch.rand(64, 64) for _ in range(3)]


def get_init_inputs():
    return []
