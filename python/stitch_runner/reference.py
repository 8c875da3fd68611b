"""The reference process: draws inputs, keeps the expected values and measures outputs against them."""

import base64
import ctypes
import gc
import math
from typing import Any

import torch

from stitch_runner import tensors
from stitch_runner.channel import Channel, Message
from stitch_runner.runner import Runner, run_module


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def summarise(tensor: torch.Tensor) -> Message:
    """The root mean square of the finite elements, and whether all are finite."""
    squares, count = 0.0, 0
    for chunk in tensors.chunks(tensor):
        values = (chunk.abs() if chunk.is_complex() else chunk).double()
        if not math.isfinite(total := float(values.dot(values))):
            values = values[values.isfinite()]
            total = float(values.dot(values))
        squares += total
        count += len(values)
    return {"scale": min(math.sqrt(squares / max(count, 1)), 1e150), "finite": count == tensor.numel()}


def outside(first: torch.Tensor, second: torch.Tensor, rule: Message) -> torch.Tensor | None:
    """Where torch.isclose(first, second) fails; None if it holds throughout."""
    if not is_inexact(first):
        return None if torch.equal(first, second) else first != second
    if first.element_size() < 4:
        first, second = first.float(), second.float()
    # A third of isclose's work. NaN and infinities fail it, and get the full test.
    if (first - second).abs().sub_(second.abs(), alpha=rule["rtol"]).max() <= rule["atol"]:
        return None
    close = torch.isclose(first, second, rule["rtol"], rule["atol"], equal_nan=rule["equal_nan"])
    return None if close.all() else ~close


def measure(actual: torch.Tensor, expected: torch.Tensor, rule: Message) -> Message:
    facts: Message = {"outside": 0, "not_finite": 0, "first": 0, "largest": 0.0}
    for index, (got, wanted) in enumerate(zip(tensors.chunks(actual), tensors.chunks(expected), strict=True)):
        bad = outside(wanted, got, rule) if rule["relative_to_actual"] else outside(got, wanted, rule)
        if bad is None:
            continue
        if facts["outside"] == 0:
            facts["first"] = index * tensors.CHUNK + int(bad.byte().argmax())
        errors = (got - wanted if is_inexact(got) else got.double() - wanted.double()).abs()
        finite = bad & errors.isfinite()
        count = int(bad.count_nonzero())
        facts["outside"] += count
        facts["not_finite"] += count - int(finite.count_nonzero())
        facts["largest"] = max(facts["largest"], float(errors.where(finite, 0).max()))
    return facts


class Reference(Runner):
    def __init__(self, worker: Channel) -> None:
        super().__init__(worker)
        self._drawn: list[torch.Tensor] = []
        self._expected: list[dict[str, torch.Tensor]] = []

    def draw_seeds(self, seed: int, count: int) -> list[int]:
        """As KernelBench derives the seeds of its trials."""
        generator = torch.Generator().manual_seed(seed)
        return [int(torch.randint(0, 2**32 - 1, (1,), generator=generator)) for _ in range(count)]

    def estimate_inputs(self, source: str) -> int:
        """The bytes of a draw, found without making it; 0 if the task needs real values to tell."""
        try:
            # A second copy of the task, which may keep what it has drawn.
            with torch.device("meta"):
                inputs = run_module("task_outline", source, {}).get_inputs()
            return sum(tensor.nbytes for tensor in tensors.pack_inputs(list(inputs))[1])
        except Exception:
            return 0

    def draw(self, seed: int, signed: bool, on_device: bool) -> Message:
        self._drop_tensors()
        inputs = [
            self._cast(x) if isinstance(x, torch.Tensor) else x for x in self._get_inputs(seed, on_device)
        ]
        packed, self._drawn = tensors.pack_inputs(inputs)
        if signed:
            self._drawn = [
                torch.empty_like(x).random_(2).mul_(2).sub_(1).mul_(x) if x.is_floating_point() else x
                for x in self._drawn
            ]
        return packed

    def store_inputs(self, file: int) -> None:
        tensors.store(file, self._drawn)
        self._drawn = []
        if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
            torch.cuda.reset_peak_memory_stats()  # Drawing is no part of what the model needs.

    def keep_expected(self, summaries: bool) -> Message:
        """Keeps the last call's results, in host memory."""
        self._expected.append(
            {
                name: leaf.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
                for name, leaf in self._leaves.items()
            }
        )
        states = [bytes(generator.get_state().numpy()) for generator in self._generators()]
        return {
            "index": len(self._expected) - 1,
            "summaries": {name: summarise(leaf) for name, leaf in self._leaves.items() if summaries},
            "generators": [base64.b64encode(state).decode() for state in states],
        }

    def retire(self) -> int:
        """Gives up all but the expected values, the CUDA context included. Returns its peak on the GPU."""
        self._model = None
        self._drop_tensors()
        if self._device != "cuda":
            return 0
        peak = torch.cuda.max_memory_allocated()
        gc.collect()
        gc.disable()  # No destructor may call CUDA from here on.
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        ctypes.CDLL("libcuda.so.1").cuDevicePrimaryCtxReset_v2(0)
        return peak

    def compare(self, file: int, index: int, rules: list[Message]) -> list[Message]:
        """Measures the candidate's bytes, which are read with the layouts of the expected values."""
        expected = [self._expected[index][rule["name"]] for rule in rules]
        actual = tensors.mapped(file, [tensors.describe("", tensor) for tensor in expected])
        return [measure(*triple) for triple in zip(actual, expected, rules, strict=True)]

    def _get_inputs(self, seed: int, on_device: bool) -> Any:
        if on_device:
            self._seed(seed)
            try:
                with torch.device(self._device):
                    return self._task.get_inputs()
            except torch.OutOfMemoryError:
                raise
            except Exception:
                pass  # It mixes in something of the host's, such as a generator or a global tensor.
        self._seed(seed)
        return self._task.get_inputs()
