"""What a GPU does during one call, as CUPTI reports it through PyTorch's profiler."""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from torch._C._autograd import DeviceType
from torch.autograd.profiler import profile

from stitch.runner.channel import Message

MAX_SPANS = 40_000
MAX_NAME = 256  # characters
WAITS = {"cudaDeviceSynchronize", "cudaStreamSynchronize", "cudaEventSynchronize", "cudaMemcpy", "cudaFree"}
CALL = "stitch_call"


def is_defined_in(kernel: str, built: bytes, triton_kernels: set[str]) -> bool:
    plain = re.split(r"[<(]", kernel.replace("(anonymous namespace)", ""))[0].removeprefix("void ")
    return plain in triton_kernels or all(word.encode() in built for word in re.findall(r"\w+", plain))


def span_of(event: Any, library_calls: set[int], is_own: Callable[[str], bool], origin_ns: int) -> Message:
    name = event.name()
    if name.startswith(("Memcpy", "Memset")):
        kind = "copy"
    elif event.linked_correlation_id() in library_calls:
        kind = "library"
    else:
        kind = "own" if is_own(name) else "direct"  # As when its own source calls cuBLAS.
    start_ms = (event.start_ns() - origin_ns) / 1e6
    return {"name": name[:MAX_NAME], "kind": kind, "start_ms": start_ms, "ms": event.duration_ns() / 1e6}


def record(
    call: Callable[[], object], libraries: set[str], triton_kernels: set[str]
) -> tuple[object, Message]:
    """The call's result, with its kernels and copies and the times that it waited for the device."""
    profiler = profile(use_device="cuda", use_kineto=True)
    with profiler, torch.profiler.record_function(CALL):
        result = call()
    events = profiler.kineto_results.events() if profiler.kineto_results else []
    host = [event for event in events if event.device_type() == DeviceType.CPU]
    device = [x for x in events if x.device_type() == DeviceType.CUDA and not x.is_user_annotation()]
    if len(device) > MAX_SPANS:
        device = []  # A part of them would show gaps where there are none.
    whole = next(event for event in host if event.name() == CALL)
    library_calls = {event.correlation_id() for event in host if event.name().startswith("aten::")}
    built = b"".join(Path(file).read_bytes() for file in libraries)
    is_own = cache(partial(is_defined_in, built=built, triton_kernels=triton_kernels))
    return result, {
        "spans": [span_of(event, library_calls, is_own, whole.start_ns()) for event in device],
        "waits": sum(x.name() in WAITS and whole.start_ns() <= x.start_ns() <= whole.end_ns() for x in host),
    }
