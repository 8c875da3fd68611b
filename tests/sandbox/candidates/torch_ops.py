"""Registers an operator, through PyTorch's light stable headers."""

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <torch/csrc/stable/library.h>
void relu(StableIValue* stack, uint64_t, uint64_t) {
  const auto* x = reinterpret_cast<const float*>(stack[0]);
  auto* y = reinterpret_cast<float*>(stack[1]);
  for (uint64_t i = 0; i < stack[2]; ++i) y[i] = x[i] > 0 ? x[i] : 0;
}
STABLE_TORCH_LIBRARY(own, m) { m.def("relu(int x, int y, int n) -> ()"); }
STABLE_TORCH_LIBRARY_IMPL(own, CompositeExplicitAutograd, m) { m.impl("relu", &relu); }
"""
load_inline("own", SOURCE, no_implicit_headers=True, is_python_module=False)


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        torch.ops.own.relu(x.data_ptr(), y.data_ptr(), x.numel())
        return y
