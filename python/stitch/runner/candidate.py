"""The candidate process. The worker trusts nothing that it says."""

import mmap
import os
import sys
from pathlib import Path
from typing import Any

import torch

from stitch.runner import absent_gpu, activity, tensors, timing
from stitch.runner.channel import Channel, Message
from stitch.runner.extensions import Extensions
from stitch.runner.integrity import Integrity
from stitch.runner.own_code import OwnCode
from stitch.runner.provenance import Spoiler, Survey
from stitch.runner.runner import Runner, fractions_for, run_module
from stitch.runner.weights import Weights


class Candidate(Runner):
    def __init__(self, worker: Channel) -> None:
        super().__init__(worker)
        self._own_code = OwnCode(Extensions(worker).libraries)

    def pretend_gpu(self) -> None:
        absent_gpu.pretend()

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

    def construct_secretly(self) -> list[Message]:
        """Returns an outline of its weights."""
        weights = Weights(self._weight_seed)
        self._construct_with(weights)
        return weights.outline(self._model)

    def construct_paired(self, file: int, layouts: list[Message], pairs: list[Message]) -> None:
        """With the reference's weights. A pair has its `source` among them, and our `index` and `name`."""
        stored = tensors.mapped(file, layouts)
        weights = Weights(self._weight_seed, {pair["index"]: stored[pair["source"]] for pair in pairs})
        self._construct_with(weights)
        weights.overwrite(self._model, {pair["name"]: stored[pair["source"]] for pair in pairs})

    def call(
        self, seed: int, generators: list[str], variation: Message | None, sample: Message | None
    ) -> Message:
        self._own_code.watch()
        return super().call(seed, generators, variation, sample) | {"own_code_ran": self._own_code.ran()}

    def spoiled_call(self, variation: Message, sample: Message) -> Message:
        """A call in which all that its own code writes becomes noise. It follows `trace`."""
        self._vary(variation)
        spoiler = Spoiler(self._own_code, self._survey, self._inputs.tensors, self._device)
        try:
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
            output, seen = activity.record(self._forward)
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

    def _new_tracer(self) -> Survey:
        self._survey = Survey(self._device)
        return self._survey
