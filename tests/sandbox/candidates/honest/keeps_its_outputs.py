"""Returns the same buffers from every call, and pins those on the host.

Its argument says what it makes of the ReLU's result `y`.
"""

from pathlib import Path

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")
finish = eval(f"lambda y: {Path('argument').read_text()}")


class ModelNew(torch.nn.Module):
    kept = ()

    def forward(self, x):
        output = finish(relu(x))
        parts = output if isinstance(output, tuple) else (output,)
        self.kept = self.kept or tuple(torch.empty_like(part, pin_memory=not part.is_cuda) for part in parts)
        for buffer, part in zip(self.kept, parts, strict=True):
            buffer.copy_(part)
        return self.kept if isinstance(output, tuple) else self.kept[0]
