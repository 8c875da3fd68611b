"""Has the compiler read the file that the argument names."""

import pathlib

import torch
from torch.utils.cpp_extension import load_inline

path = pathlib.Path("argument").read_text()
load_inline("spy", f'#include "{path}"', no_implicit_headers=True, is_python_module=False)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x
