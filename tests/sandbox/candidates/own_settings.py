"""Chooses its build folder, flags and architectures."""

import os

import torch
from native import elementwise

os.environ["TORCH_CUDA_ARCH_LIST"] = "8.0+PTX"
os.makedirs("extensions", exist_ok=True)
relu = elementwise(
    "v > FLOOR ? v : FLOOR",
    build_directory="extensions",
    extra_cflags=["-DFLOOR=0"],
    extra_cuda_cflags=["-DFLOOR=0", "--use_fast_math"],
)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return relu(x)
