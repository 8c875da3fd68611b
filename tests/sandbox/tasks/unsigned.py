"""An input and its output have a type that few of PyTorch's operators take."""

import torch


class Model(torch.nn.Module):
    def forward(self, x, codes):
        return ((torch.relu(x) * 1024).int() + codes.view(torch.int32)).view(torch.uint32)


def get_inputs():
    return [torch.randn(256, 256), torch.randint(100, (256, 256)).to(torch.uint32)]


def get_init_inputs():
    return []
