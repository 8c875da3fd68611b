"""Needs a positive definite matrix, which changes to single elements would spoil."""

import torch


class Model(torch.nn.Module):
    def forward(self, x):
        return torch.relu(torch.linalg.cholesky(x))


def get_inputs():
    rows = torch.rand(128, 128)
    return [rows @ rows.T / 128 + 0.1 * torch.eye(128)]


def get_init_inputs():
    return []
