"""The candidate process. The worker trusts nothing that it says."""

import mmap
import os
import sys
from pathlib import Path
from typing import Any

import torch

from stitch.runner import absent_gpu, activity, tensors, timing
from stitch.runner.burst_data import Kind
from stitch.runner.bursts import Burst, SharedInputs, VaryingBurst
from stitch.runner.census import Census
from stitch.runner.channel import Channel, Message
from stitch.runner.compilations import Compilations
from stitch.runner.extensions import Extensions
from stitch.runner.integrity import Integrity
from stitch.runner.own_code import OwnCode
from stitch.runner.provenance import Spoiler, Survey, showing_lists
from stitch.runner.runner import Runner, fractions_for, run_module
from stitch.runner.shared_memory import Block, BlockAllocator, lend, socket_at
from stitch.runner.weights import rearranged

FUSER_SWITCHES = (
    "_jit_set_texpr_fuser_enabled",
    "_jit_override_can_fuse_on_cpu",
    "_jit_override_can_fuse_on_gpu",
    "_jit_set_llga_enabled",
)


class Candidate(Runner):
    def __init__(self, worker: Channel) -> None:
        super().__init__(worker)
        self._libraries = Extensions(worker).libraries
        self._own_code = OwnCode(self._libraries)
        self._census = Census()
        self._is_watched = False
        self._compilations = Compilations(worker)
        self._lent: Block | None = None
        self._burst: Any = None

    def pretend_gpu(self) -> None:
        absent_gpu.pretend()

    def watch_operators(self, library: str) -> None:
        """Before the program is loaded. TorchScript's fused kernels would hide theirs, so there are none."""
        self._census.load(library)
        for name in FUSER_SWITCHES:
            getattr(torch._C, name)(False)
            setattr(torch._C, name, lambda enable: False)

    def load_program(self, files: dict[str, str], entry: str, task_names: bool) -> None:
        """With `task_names`, the program starts out with the task's globals."""
        self._integrity = Integrity()
        source = files.pop(entry)
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
        sys.path.insert(0, str(Path.cwd()))
        if "task.py" in files:
            del sys.modules["task"]
        names: dict[str, Any] = vars(self._task) if task_names else {}
        module = run_module(Path(entry).stem, source, names)
        if not hasattr(module, "ModelNew"):
            raise ImportError("the program does not define ModelNew")
        self._model_class = module.ModelNew

    def construct_secretly(self, gains: list[Message]) -> list[Message]:
        """Returns an outline of its weights."""
        return self._construct_with(gains=gains).outline(self._model)

    def construct_paired(self, file: int, layouts: list[Message], pairs: list[Message]) -> None:
        """With the reference's weights. A pair has our `index` and `name`, and its `sources` among them."""
        stored = tensors.mapped(file, layouts)
        given = [(pair, rearranged([stored[i] for i in pair["sources"]], pair)) for pair in pairs]
        weights = self._construct_with(given={pair["index"]: values for pair, values in given})
        weights.overwrite(self._model, {pair["name"]: values for pair, values in given})

    def call(
        self, seed: int, generators: list[str], variation: Message | None, sample: Message | None
    ) -> Message:
        self._own_code.watch()
        with self._compilations.reporting():
            results = super().call(seed, generators, variation, sample)
        return results | {"own_code_ran": self._own_code.ran()}

    def watched_call(self, clock: int, variation: Message) -> float | None:
        """A timed call in which we see whose code runs. That slows it."""
        self._is_watched = True
        return self.timed_call(clock, variation)

    def sample_output(self, clock: int, sample: Message) -> Message:
        results = super().sample_output(clock, sample)
        if self._is_watched:
            results |= {"census": self._census.counts, "own_code_ran": self._own_code.ran()}
        self._is_watched = False
        return results

    def trace(self, variation: Message | None, sample: Message | None) -> Message:
        with self._compilations.reporting():
            results = super().trace(variation, sample)
        return results | {"census": self._census.counts, "imports_blas": self._own_code.imports_blas()}

    def spoiled_call(self, variation: Message, sample: Message) -> Message:
        """A call in which all that its own code writes becomes noise. It follows `trace`."""
        self._vary(variation)
        spoiler = Spoiler(self._own_code, self._survey, self._inputs.tensors, self._device)
        try:
            with self._compilations.reporting(), showing_lists():
                results = self._traced_call(spoiler, sample)
        except Exception:
            if not spoiler.spoiled:
                raise
            results = {}
        return results | {"spoiled": spoiler.spoiled}

    def profile(self, variation: Message | None, sample: Message | None) -> Message:
        """The results of one call, with what the GPU did."""
        if variation:
            self._vary(variation)
        with torch.no_grad():
            output, seen = activity.record(self._forward, self._libraries, self._own_code.triton_kernels)
        return self._results(output, fractions_for(sample) if sample else None) | seen

    def marked_call(self, mark: str) -> None:
        """One call, within an NVTX range that tells a profiler what to record."""
        with torch.no_grad(), torch.cuda.nvtx.range(mark):
            self._forward()
        timing.synchronize(self._device)

    def leave(self) -> None:
        os._exit(0)

    def replaced_functions(self) -> list[str]:
        return self._integrity.replaced(self)

    def open_window(self, file: int) -> None:
        self._window = torch.frombuffer(mmap.mmap(file, 0), dtype=torch.uint8)

    def fill_window(self, start: int) -> None:
        """With the last call's results, from this byte on."""
        for part in tensors.parts(list(self._leaves.values()), start, len(self._window)):
            self._window[part.offset :][: part.values.nbytes].view(part.values.dtype).copy_(part.values)

    def lend_results(self, link: int, frugal: bool) -> None:
        """Those of the last call, one after another. If `frugal`, it then holds as little as it can."""
        sizes = [tensors.describe("", leaf)["bytes"] for leaf in self._leaves.values()]
        if frugal:
            torch.cuda.empty_cache()
        if self._lent is None or self._lent.size < sum(sizes):
            self._lent = Block(sum(sizes))
        parts = self._lent.tensor()[: sum(sizes)].split(sizes)
        for name, part in zip(list(self._leaves), parts, strict=True):
            leaf = self._leaves.pop(name).detach()
            part[: leaf.nbytes].view(leaf.dtype).view(leaf.shape).copy_(leaf)
            del leaf
        torch.cuda.synchronize()
        if frugal:
            torch.cuda.empty_cache()
        with socket_at(link) as connection:
            lend(connection, [self._lent], {})

    def prepare_bursts(self, variation: Message, count: int, kind: Message, frugal: bool) -> None:
        """Of `count` calls, which it rehearses on this `variation`. If `frugal`, it keeps no other inputs."""
        self._lent = None
        if frugal:
            self._drop_variation()
            torch.cuda.empty_cache()
        inputs = SharedInputs(self._inputs, variation)
        if frugal:
            self._drop_tensors()
        self._allocator = BlockAllocator()
        with torch.no_grad():
            player = VaryingBurst if kind["varies"] else Burst
            self._burst = player(self._model, inputs, count, self._allocator, Kind(kind))

    def play_burst(self, link: int) -> None:
        with torch.no_grad(), socket_at(link) as connection:
            self._burst.play(connection)

    def reload_inputs(self, file: int, packed: Message, variation: Message) -> None:
        """After frugal bursts. It makes a call, since the model may prepare something for the new address."""
        self._burst = None
        self.load_inputs(file, packed)
        self._vary(variation)
        self._forward_to_the_end()

    def prepare_profile(self) -> None:
        """Frees what the timing took, and starts the profiler, which is slow the first time."""
        self._lent = self._burst = None
        activity.record(lambda: torch.zeros(1, device="cuda"), set(), set())

    def _wait_for_kernels(self) -> None:
        self._compilations.finish()
        super()._wait_for_kernels()

    def _run_timed(self, clock: int) -> tuple[object, float | None]:
        if not self._is_watched:
            return super()._run_timed(clock)
        self._own_code.forget()
        with self._census.counting():
            return super()._run_timed(clock)

    def _run_traced(self) -> object:
        with self._census.counting():
            return super()._run_traced()

    def _new_tracer(self) -> Survey:
        self._survey = Survey(self._device)
        return self._survey
