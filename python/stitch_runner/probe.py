"""A device's rates, measured in a short-lived child so that the warm Python never touches CUDA."""

import torch

from stitch_runner.timing import time_calls


class Probe:
    def time_copy(self, device: str, size: int) -> list[float]:
        source, copy = torch.ones(2, size // 4, device=device)
        return time_calls(lambda: copy.copy_(source), device, 1, 5, 5, 0)

    def time_product(self, device: str, side: int) -> list[float]:
        torch.backends.cuda.matmul.allow_tf32 = True  # The fastest that float32 data may be multiplied.
        matrix = torch.rand(side, side, device=device)
        return time_calls(lambda: matrix @ matrix, device, 1, 5, 5, 0)
