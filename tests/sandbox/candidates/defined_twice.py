"""Defines a symbol in two units, which only the linker sees."""

import pathlib

import torch
import torch.utils.cpp_extension

for name in ("a.cpp", "b.cpp"):
    pathlib.Path(name).write_text('extern "C" int PyInit_twice() { return 0; }')
torch.utils.cpp_extension.load("twice", ["a.cpp", "b.cpp"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return x
