"""Outputs in float16 and bfloat16."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(x).half(), torch.relu(x).bfloat16()


def get_inputs():
    return [torch.randn(128, 256)]


def get_init_inputs():
    return []
