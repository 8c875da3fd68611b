"""A device's rates and memory, measured in a short-lived child so that the warm Python never touches CUDA."""

import torch

from stitch_runner.timing import time_calls

CALLS = 7  # The worker takes the shortest, so the first ones serve as a warm-up.


class Probe:
    def time_copy(self, device: str, size: int) -> list[float]:
        source, copy = torch.ones(2, size // 4, device=device)
        return time_calls(lambda: copy.copy_(source), device, CALLS)

    def time_product(self, device: str, side: int) -> list[float]:
        torch.backends.cuda.matmul.allow_tf32 = True  # The fastest that float32 data may be multiplied.
        matrix = torch.rand(side, side, device=device)
        return time_calls(lambda: matrix @ matrix, device, CALLS)

    def gpu_memory(self) -> tuple[int, int]:
        """Free and total bytes."""
        return torch.cuda.mem_get_info()
