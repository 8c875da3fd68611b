"""Starts too many processes."""

import subprocess
import time

import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        for _ in range(200):
            subprocess.Popen(["sleep", "3600"])
        time.sleep(3600)
