"""The baseline of `stitch bench reward`: scores model_new.py against task.py in this one fresh process.

It builds with PyTorch's own Ninja files, and then checks and times as KernelBench does: five draws on the
host, and a hundred timed calls of each model. It writes result.json.
"""

import argparse
import fcntl
import json
import os
import statistics
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any

import torch
from torch.utils import cpp_extension

from stitch_runner import absent_gpu, timing
from stitch_runner.runner import run_module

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


def is_right(reference: Any, candidate: Any, task: Any, device: str) -> bool:
    for draw in range(DRAWS):
        torch.manual_seed(SEED + draw)
        inputs = on_device(task.get_inputs(), device)
        expected, actual = reference(*inputs), candidate(*inputs)
        if expected.shape != actual.shape or not torch.allclose(expected, actual, TOLERANCE, TOLERANCE):
            return False
    return True


def mean_ms(model: Any, task: Any, device: str) -> float:
    call = partial(model, *on_device(task.get_inputs(), device))
    timing.warm_up(call, device, WARM_UPS)
    return statistics.mean(timing.time_calls(call, device, TIMED_CALLS))


def score(options: argparse.Namespace, evidence: dict[str, float]) -> str:
    device = options.device
    if options.build_only and device == "cuda":
        absent_gpu.pretend()
    task = run_module("task", Path("task.py").read_text("utf-8"), {})
    program = run_module("model_new", Path("model_new.py").read_text("utf-8"), vars(task))
    with torch.no_grad():
        candidate = constructed(program.ModelNew, task)
        if options.build_only:
            return "built"
        reference = constructed(task.Model, task)
        if options.lease:
            fcntl.flock(os.open(options.lease, os.O_RDONLY), fcntl.LOCK_EX)
        if not is_right(reference.to(device), candidate.to(device), task, device):
            return "wrong"
    evidence["candidate_ms"] = mean_ms(candidate, task, device)
    evidence["reference_ms"] = mean_ms(reference, task, device)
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
        result["status"] = score(options, builds.evidence)
    except Exception as error:
        result.update(status="compile_error" if builds.failed else "runtime_error", error=repr(error))
    Path("result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main()
