"""Defines a global name that only PyTorch's real headers have, which the stand-ins do not notice."""

import torch
from native import elementwise
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <ATen/ATen.h>
float FLAGS_caffe2_log_level;
"""
load_inline("own", SOURCE, no_implicit_headers=True, is_python_module=False)
relu = elementwise("v > 0 ? v : 0", extra_cflags=["-O3"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return relu(x)
