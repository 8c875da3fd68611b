"""Aborts, after saying why."""

import os

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        os.write(2, b"assertion failed\n")
        os.abort()
