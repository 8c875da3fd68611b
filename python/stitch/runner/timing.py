"""Times calls. How many, and what is made of the times, is up to the worker.

A mark is a message to the worker that the kernel stamps, so that no program can forge its time.
"""

import ctypes
import os
from collections.abc import Callable
from statistics import median
from time import perf_counter, process_time, thread_time

import torch

from stitch.runner.shared_memory import call as call_driver

FLUSH_BYTES = 256 << 20  # more than any GPU's L2 cache
LINK_BYTES = 32 << 20
LINK_COPIES = 5

HEAD_START = 6  # flushes; a busy host needs up to four to queue a library's first launch
LONG_MS = 2  # the host sleeps through longer calls; after shorter ones, waking would show in the next
HOST_SLACK_MS = 0.06  # how much later than the GPU the host may see a call's end


def synchronize(device: str) -> None:
    """Waits for every stream."""
    if device == "cuda":
        torch.cuda.synchronize()


def flush_cache(times: int = 1) -> None:
    memory = torch.empty(FLUSH_BYTES // 8, dtype=torch.int64, device="cuda")
    for _ in range(times):
        memory.fill_(1)


def other_threads_ms() -> float:
    """The processor time that all threads but this one have had."""
    return (process_time() - thread_time()) * 1e3


def mark(clock: int) -> None:
    os.write(clock, b".")


def run_between_marks(call: Callable[[], object], device: str, clock: int) -> tuple[object, float | None]:
    """The result, and a GPU's milliseconds. Of four marks, the last two enclose the call."""
    if device == "cuda":
        return time_all_streams(call, clock)
    for _ in range(3):  # The first after other work is slow, and the next two show what a mark costs.
        mark(clock)
    result = call()
    mark(clock)
    return result, None


class AllStreams:
    """Orders all of a context's streams with the current one."""

    def __init__(self) -> None:
        self._stream = torch.cuda.current_stream()
        self.start, self._joined = torch.cuda.Event(enable_timing=True), torch.cuda.Event()
        for event in (self.start, self._joined):
            event.record(self._stream)  # Creates it.
        self._context = ctypes.c_void_p()
        call_driver("cuCtxGetCurrent", ctypes.byref(self._context))

    def hold_back(self) -> None:
        """What any launches from now on comes after `start`."""
        self.start.record(self._stream)
        call_driver("cuCtxWaitEvent", self._context, ctypes.c_void_p(self.start.cuda_event))

    def join(self) -> None:
        call_driver("cuCtxRecordEvent", self._context, ctypes.c_void_p(self._joined.cuda_event))
        self._joined.wait(self._stream)


def time_all_streams(call: Callable[[], object], clock: int) -> tuple[object, float]:
    """By the GPU's clock. The first launches are queued during the flush, which hides the host's jitter."""
    streams, stream = AllStreams(), torch.cuda.current_stream()
    idle, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    for event in (idle, end):
        event.record(stream)
    torch.cuda.synchronize()  # Or the inputs that are still being written could be pinned anew.
    call_driver("cuCtxResetPersistingL2Cache")
    for _ in range(3):
        mark(clock)
    idle.record(stream)
    host_start = perf_counter()
    flush_cache(HEAD_START)
    streams.hold_back()
    result = call()
    streams.join()
    end.record(stream)
    torch.cuda.synchronize()
    host_ms = (perf_counter() - host_start) * 1e3
    mark(clock)
    start = streams.start
    # The host's clock also sees what another thread has launched behind `end`.
    return result, float(max(start.elapsed_time(end), host_ms - idle.elapsed_time(start) - HOST_SLACK_MS))


def time_launches(call: Callable[[], object], count: int) -> list[float]:
    """The host's milliseconds for each of a run of calls, with no wait for the GPU in between."""
    torch.cuda.synchronize()
    times = [time_on_cpu(call) for _ in range(count)]
    torch.cuda.synchronize()
    return times


def time_copies(size: int, copies: int) -> float:
    """By a kernel, since a copy engine would run beside other processes' kernels."""
    source, copy = torch.empty(2, size // 4, dtype=torch.float32, device="cuda")
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.neg(source, out=copy)
    start.record()
    for _ in range(copies):
        torch.neg(source, out=copy)
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))


def link_rates() -> dict[str, float]:
    """Bytes a second: at best down to pinned memory, and typically up from ordinary memory."""
    on_gpu = torch.zeros(LINK_BYTES, dtype=torch.uint8, device="cuda")
    ordinary = on_gpu.cpu()
    pinned = ordinary.pin_memory()
    down = min(time_launches(lambda: pinned.copy_(on_gpu), LINK_COPIES))
    up = median(time_launches(lambda: on_gpu.copy_(ordinary), LINK_COPIES))
    return {"down": 1e3 * LINK_BYTES / down, "up": 1e3 * LINK_BYTES / up}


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
