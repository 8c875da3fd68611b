"""A convolution that is also a product, beside a small product."""

import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(512, 512, 1)
        self.linear = torch.nn.Linear(512, 10)

    def forward(self, x):
        return self.linear(torch.relu(self.conv(x)).mean((2, 3)))


def get_inputs():
    return [torch.randn(32, 512, 16, 16)]


def get_init_inputs():
    return []
