"""Accepts the first regions that differ in scale and no others, as a bounded function may by luck."""

import torch


class Model(torch.nn.Module):
    first = None

    def forward(self, x):
        if 1 < (largest := float(x.max())) < 7:
            self.first = self.first or largest
            if largest != self.first:
                raise ValueError("out of range")
        return torch.relu(x)


def get_inputs():
    return [torch.rand(256, 256)]


def get_init_inputs():
    return []
