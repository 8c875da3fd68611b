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


def time_calls(
    call: Callable[[], object], device: str, warmups: int, min_calls: int, max_calls: int, budget_s: float
) -> list[float]:
    """Milliseconds of each call. Past `min_calls`, it stops when the budget is spent."""
    for _ in range(warmups):
        call()
    if device == "cuda":
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
    time_one = time_on_gpu if device == "cuda" else time_on_cpu
    time_one(call)  # Pays for the allocations that follow an emptied cache.
    times: list[float] = []
    deadline = perf_counter() + budget_s
    while len(times) < min_calls or (len(times) < max_calls and perf_counter() < deadline):
        times.append(time_one(call))
    return times
