"""It hangs when `traced`, with torch.compile `unused`, or after it has `compiled`, as its argument says."""

import time
from pathlib import Path

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")
when = Path("argument").read_text()
negate = torch.neg if when == "traced" else torch.compile(lambda x: -x, backend="eager")


class ModelNew(torch.nn.Module):
    def forward(self, x):
        if when == "compiled":
            negate(x)
            torch.cuda._sleep(1 << 60)
            return x
        while when == "unused" or torch._C._len_torch_dispatch_stack():
            time.sleep(1)
        return relu(x)
