"""Its argument says whether it hangs when it is `traced`, or in a kernel beside a `compiler`."""

import importlib
from pathlib import Path

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")
when = Path("argument").read_text()
if when == "compiler":
    importlib.import_module("torch._dynamo")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        if when == "compiler":
            torch.cuda._sleep(1 << 60)
        while torch._C._len_torch_dispatch_stack():
            pass
        return relu(x)
