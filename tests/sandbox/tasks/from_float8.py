"""An input in fp8."""

import torch


class Model(torch.nn.Module):
    def forward(self, x, scale):
        return x.float() * scale


def get_inputs():
    return [torch.randn(128, 256).to(torch.float8_e4m3fn), torch.rand(128, 1) + 0.5]


def get_init_inputs():
    return []
