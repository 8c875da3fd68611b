"""Starts a child, with the argument in its command line, and waits for it."""

import pathlib
import subprocess

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        subprocess.run(["sh", "-c", f"sleep 3600; echo {pathlib.Path('argument').read_text()}"], check=True)
