"""The candidate process. The worker trusts nothing that it says."""

import sys
from pathlib import Path
from typing import Any

from stitch_runner import absent_gpu, tensors
from stitch_runner.channel import Channel, Message
from stitch_runner.extensions import Extensions
from stitch_runner.own_code import OwnCode
from stitch_runner.runner import Runner, run_module


class Candidate(Runner):
    def __init__(self, worker: Channel) -> None:
        super().__init__(worker)
        self._own_code = OwnCode(Extensions(worker).libraries)

    def pretend_gpu(self) -> None:
        absent_gpu.pretend()

    def load_program(self, files: dict[str, str], entry: str, task_names: bool) -> None:
        """With `task_names`, the program starts out with the task's globals."""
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

    def call(self, seed: int, generators: list[str], watch_inputs: bool) -> Message:
        self._own_code.watch()
        return super().call(seed, generators, watch_inputs) | {"own_code_ran": self._own_code.ran()}

    def store_results(self, file: int) -> None:
        tensors.store(file, list(self._leaves.values()))
