"""A folder candidate: sources and a header beside it, built with `load`."""

import ctypes
from pathlib import Path

import torch
from torch.utils.cpp_extension import load

here = Path(__file__).parent
source = here / "kernels" / ("relu.cu" if torch.cuda.is_available() else "relu.cc")
library = ctypes.CDLL(load("relu", [str(source)], extra_include_paths=[str(here)], is_python_module=False))
library.run.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long]


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        library.run(x.data_ptr(), y.data_ptr(), x.numel())
        return y
