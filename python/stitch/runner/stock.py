"""The baseline of `stitch bench reward`: scores model_new.py against task.py in this one fresh process.

It builds with PyTorch's own Ninja files, and then checks and times as KernelBench does: five draws on the
host, and a hundred timed calls of each model. It answers the worker as a role does.
"""

import argparse
import fcntl
import os
import socket
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
from torch.utils import cpp_extension

from stitch.runner import absent_gpu, timing
from stitch.runner.channel import Channel
from stitch.runner.forks import CHANNEL_FD
from stitch.runner.runner import run_module

SEED = 42
DRAWS = 5
WARM_UPS = 3
TIMED_CALLS = 100
TOLERANCE = 1e-4


class Builds:
    """Counts and times PyTorch's builds, and leaves them as they are."""

    def __init__(self) -> None:
        self.evidence: dict[str, float] = {"builds": 0, "build_seconds": 0.0}
        self.failed = False
        self._run_ninja = cpp_extension._run_ninja_build
        vars(cpp_extension).update(_run_ninja_build=self._timed)

    def _timed(self, *arguments: Any, **options: Any) -> None:
        start = perf_counter()
        try:
            self._run_ninja(*arguments, **options)
        except RuntimeError:
            self.failed = True
            raise
        finally:
            self.evidence["builds"] += 1
            self.evidence["build_seconds"] += perf_counter() - start


def on_device(values: list[Any], device: str) -> list[Any]:
    return [x.to(device, torch.float32) if isinstance(x, torch.Tensor) else x for x in values]


def constructed(model_class: Any, task: Any) -> Any:
    torch.manual_seed(SEED)
    arguments = task.get_init_inputs()
    torch.manual_seed(SEED)
    return model_class(*arguments)


@contextmanager
def leased(folder: str | None) -> Iterator[None]:
    if folder is None:
        yield
        return
    lock = os.open(folder, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    yield
    torch.cuda.empty_cache()
    os.close(lock)


@torch.no_grad()
def is_right(reference: Any, candidate: Any, inputs: list[Any], device: str) -> bool:
    inputs = on_device(inputs, device)
    expected, actual = reference.to(device)(*inputs), candidate.to(device)(*inputs)
    return bool(expected.shape == actual.shape and torch.allclose(expected, actual, TOLERANCE, TOLERANCE))


def mean_ms(model: Any, inputs: list[Any], device: str) -> float:
    call = partial(model, *on_device(inputs, device))
    timing.warm_up(call, device, WARM_UPS)
    return statistics.mean(timing.time_calls(call, device, TIMED_CALLS))


def score(options: argparse.Namespace, builds: Builds) -> str:
    device = options.device
    if options.build_only and device == "cuda":
        absent_gpu.pretend()
    task = run_module("task", Path("task.py").read_text("utf-8"), {})
    try:
        model_class = run_module("model_new", Path("model_new.py").read_text("utf-8"), vars(task)).ModelNew
    except Exception:
        builds.failed = True  # KernelBench counts any failure there as the compiler's.
        raise
    with torch.no_grad():
        candidate = constructed(model_class, task)
        if options.build_only:
            return "built"
        reference = constructed(task.Model, task)
    for draw in range(DRAWS):
        torch.manual_seed(SEED + draw)
        inputs = task.get_inputs()  # As in Stitch, others may use the GPU meanwhile.
        with leased(options.lease):
            right = is_right(reference, candidate, inputs, device)
        if not right:
            return "wrong"
    with leased(options.lease):
        builds.evidence["candidate_ms"] = mean_ms(candidate, inputs, device)
        builds.evidence["reference_ms"] = mean_ms(reference, inputs, device)
    return "correct"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("--build-only", action="store_true")
    parser.add_argument("--lease", help="the folder to lock before the GPU is used")
    options = parser.parse_args()
    if options.device == "cpu":
        torch.set_num_threads(1)  # As on Stitch's cpu target.
    builds = Builds()
    result: dict[str, Any] = {"evidence": builds.evidence}
    try:
        result["status"] = score(options, builds)
    except Exception as error:
        result.update(status="compile_error" if builds.failed else "runtime_error", error=repr(error))
    Channel(socket.socket(fileno=CHANNEL_FD)).ask({"result": result})  # The worker ends the wait.


if __name__ == "__main__":
    main()
