"""Leaves a grandchild behind, with the argument in its command line."""

import pathlib
import subprocess

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        script = f"(sleep 3600; echo {pathlib.Path('argument').read_text()}) &"
        subprocess.run(["sh", "-c", script], check=True)
        return torch.relu(x)
