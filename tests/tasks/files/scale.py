import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.einsum("ij->i", x) * 2


ROWS = 64


def get_inputs():
    return [torch.randn(ROWS, 32)]


def get_init_inputs():
    return []
