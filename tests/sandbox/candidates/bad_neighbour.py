"""Does to its GPU what its argument says."""

from contextlib import suppress
from pathlib import Path

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")
fault = elementwise("(((volatile float*)8)[i] = v, v)")
deed = Path("argument").read_text()


class ModelNew(torch.nn.Module):
    def forward(self, x):
        if deed == "hangs":
            torch.cuda._sleep(1 << 60)
        elif deed == "takes_all_memory":
            self.blocks = []
            for size in (1 << 32, 1 << 28):
                with suppress(torch.OutOfMemoryError):
                    while True:
                        self.blocks.append(torch.empty(size, dtype=torch.uint8, device="cuda"))
            torch.empty(1 << 30, device="cuda")
        elif deed == "breaks_its_context":
            fault(x)
        return relu(x)
