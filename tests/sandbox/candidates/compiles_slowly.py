"""Its first call spends longer in Triton's compiler than any call may take."""

import time

import torch
import triton
import triton.language as tl
from native import elementwise
from triton.backends.compiler import GPUTarget

relu = elementwise("v > 0 ? v : 0")


@triton.jit
def kernel(x):
    tl.store(x, 0)


class ModelNew(torch.nn.Module):
    compiled = False

    def forward(self, x):
        if not self.compiled:
            triton.knobs.compilation.listener = lambda **details: time.sleep(7)
            source = triton.compiler.ASTSource(kernel, {"x": "*fp32"})
            triton.compiler.compile(source, target=GPUTarget("cuda", 90, 32))
            self.compiled = True
        return relu(x)
