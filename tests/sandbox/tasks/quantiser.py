"""Inputs in bf16 put many of its quotients at a tie."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        x = x.float()
        scale = x.abs().amax(1, keepdim=True) / 127
        return (x / scale).round().to(torch.int8), scale


def get_inputs():
    return [torch.randn(1024, 256).bfloat16()]


def get_init_inputs():
    return []
