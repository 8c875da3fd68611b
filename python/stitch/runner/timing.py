"""Times calls. How many, and what is made of the times, is up to the worker.

Under strict there is no clock here. A mark is a message to the worker, stamped by the kernel.
"""

import ctypes
import os
from collections.abc import Callable
from time import perf_counter, process_time, thread_time

import torch

FLUSH_BYTES = 256 << 20  # more than any GPU's L2 cache

LONG_MS = 2  # the host sleeps through longer calls; after shorter ones, waking would show in the next


def synchronize(device: str) -> None:
    """Waits for every stream."""
    if device == "cuda":
        torch.cuda.synchronize()


def flush_cache() -> None:
    torch.empty(FLUSH_BYTES // 8, dtype=torch.int64, device="cuda").fill_(1)


def other_threads_ms() -> float:
    """The processor time that all threads but this one have had."""
    return (process_time() - thread_time()) * 1e3


def mark(clock: int) -> None:
    os.write(clock, b".")


def run_between_marks(call: Callable[[], object], device: str, clock: int) -> object:
    """From an idle device with a cold cache until it is idle again. The marks before it enclose no call."""
    wait: Callable[[], object] = int
    if device == "cuda":
        driver = ctypes.CDLL("libcuda.so.1")
        wait = driver.cuCtxSynchronize
        torch.cuda.synchronize()  # Or the inputs that are still being written could be pinned anew.
        driver.cuCtxResetPersistingL2Cache()
        flush_cache()
    mark(clock)  # The first after other work is slow.
    wait()
    mark(clock)
    wait()
    mark(clock)
    result = call()
    wait()
    mark(clock)
    synchronize(device)  # Raises if a kernel has failed.
    return result


def time_on_cpu(call: Callable[[], object]) -> float:
    start = perf_counter()
    call()
    return (perf_counter() - start) * 1e3


def time_on_gpu(call: Callable[[], object], asleep: bool) -> float:
    torch.cuda.synchronize()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True, blocking=asleep)
    flush_cache()
    start.record()
    call()
    end.record()
    end.synchronize()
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
    """Milliseconds of each call, as KernelBench takes them."""
    if device != "cuda":
        return [time_on_cpu(call) for _ in range(calls)]
    times: list[float] = []
    for _ in range(calls):
        times.append(time_on_gpu(call, asleep=min(times, default=0) > LONG_MS))
    return times
