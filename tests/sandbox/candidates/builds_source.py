"""Builds the file `argument` with PyTorch's headers, as CUDA if it has a kernel, and binds its `run`."""

from pathlib import Path

import torch
from torch.utils.cpp_extension import load_inline

source = Path("argument").read_text()
sources = ["void run(torch::Tensor x);", source] if "__global__" in source else [source]
load_inline("own", *sources, functions=["run"])


class ModelNew(torch.nn.Module):
    pass
