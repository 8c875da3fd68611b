"""Times calls. How many, and what is made of the times, is up to the worker."""

from collections.abc import Callable
from time import perf_counter

import torch

FLUSH_BYTES = 256 << 20  # more than any GPU's L2 cache


def time_on_cpu(call: Callable[[], object]) -> float:
    start = perf_counter()
    call()
    return (perf_counter() - start) * 1e3


def time_on_gpu(call: Callable[[], object]) -> float:
    torch.cuda.synchronize()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.empty(FLUSH_BYTES // 8, dtype=torch.int64, device="cuda").fill_(1)
    start.record()
    call()
    end.record()
    torch.cuda.synchronize()
    return float(start.elapsed_time(end))


def warm_up(call: Callable[[], object], device: str, calls: int) -> None:
    for _ in range(calls):
        call()
    if device == "cuda":
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
    time_calls(call, device, 1)  # Pays for the allocations that follow an emptied cache.


def time_calls(call: Callable[[], object], device: str, calls: int) -> list[float]:
    """Milliseconds of each call."""
    time_one = time_on_gpu if device == "cuda" else time_on_cpu
    return [time_one(call) for _ in range(calls)]
