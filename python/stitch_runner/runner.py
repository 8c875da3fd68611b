"""The operations that reference and candidate share, so that both are run in the same way."""

import base64
import os
import random
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy.random
import torch

from stitch_runner import tensors, timing
from stitch_runner.channel import Channel, Message
from stitch_runner.trace import trace_operators


def run_module(name: str, source: str, names: dict[str, Any]) -> ModuleType:
    """Imports source text that starts out with `names`. Triton and TorchScript need it in a file."""
    path = Path(f"{name}.py").absolute()
    path.write_text(source, encoding="utf-8")
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(names, __name__=name, __file__=str(path))
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


class Runner:
    def __init__(self, worker: Channel) -> None:
        # Imports and constructors run without the GPU's lease, until they touch the GPU.
        torch.cuda._lazy_call(lambda: worker.ask({"need": "device"}))
        self._model: Any = None
        self._inputs: list[Any] = []
        self._watched: list[tuple[str, torch.Tensor, torch.Tensor]] = []  # name, input, stored original
        self._leaves: dict[str, torch.Tensor] = {}

    def load_task(
        self, source: str, seed: int, device: str, threads: int, training: bool, float32: bool
    ) -> None:
        self._device = device
        self._weight_seed = seed
        self._training = training
        self._float32 = float32
        torch.set_num_threads(threads)
        folder = Path.home() / "program"
        folder.mkdir()
        os.chdir(folder)
        self._seed(seed)
        self._task = run_module("task", source, {})
        for name in ("Model", "get_inputs", "get_init_inputs"):
            if not hasattr(self._task, name):
                raise NameError(f"the task does not define {name}")
        self._seed(seed)
        self._init_inputs = [
            self._cast(value).to(device) if isinstance(value, torch.Tensor) else value
            for value in self._task.get_init_inputs()
        ]
        self._model_class = self._task.Model

    def construct(self) -> None:
        self._seed(self._weight_seed)
        with torch.no_grad():
            self._model = self._model_class(*self._init_inputs)

    def place(self) -> int:
        """Moves the model to the device. Returns the bytes of its parameters."""
        with torch.no_grad():
            self._model = self._model.to(device=self._device, dtype=torch.float32 if self._float32 else None)
        if not self._training:
            self._model.eval()
        self._synchronize()
        return sum(parameter.nbytes for parameter in self._model.parameters())

    def load_inputs(self, file: int, packed: Message) -> None:
        self._drop_tensors()
        for layout, stored in zip(packed["tensors"], tensors.mapped(file, packed["tensors"]), strict=True):
            tensor = torch.empty_strided(
                stored.shape, layout["strides"], dtype=stored.dtype, device=self._device
            )
            self._watched.append((layout["name"], tensor.copy_(stored), stored))
        self._inputs = tensors.unpack_inputs(packed, [tensor for _, tensor, _ in self._watched])

    def call(self, seed: int, generators: list[str], watch_inputs: bool) -> Message:
        """One checked call. `generators` are states to continue from, in place of the seed's."""
        self._seed(seed)
        for generator, state in zip(self._generators(), generators, strict=False):
            generator.set_state(torch.frombuffer(bytearray(base64.b64decode(state)), dtype=torch.uint8))
        with torch.no_grad():
            output = self._forward()
        self._synchronize()
        outputs: dict[str, torch.Tensor] = {}
        structure = tensors.flatten(output, "output", outputs)
        changed = {
            name: tensor
            for name, tensor, stored in self._watched
            if watch_inputs and not tensors.same_bytes(tensor, stored)
        }
        self._leaves = outputs | changed
        return {
            "structure": structure,
            "outputs": [tensors.describe(*item) for item in outputs.items()],
            "changed_inputs": [tensors.describe(*item) for item in changed.items()],
        }

    def warm_up(self, autograd: bool, calls: int) -> None:
        self._leaves = {}
        with torch.set_grad_enabled(autograd):
            timing.warm_up(self._forward, self._device, calls)

    def time(self, autograd: bool, calls: int) -> list[float]:
        with torch.set_grad_enabled(autograd):
            return timing.time_calls(self._forward, self._device, calls)

    def trace(self) -> list[Message]:
        with torch.no_grad():
            return trace_operators(self._forward, self._synchronize)

    def _drop_tensors(self) -> None:
        self._inputs, self._watched, self._leaves = [], [], {}

    def _forward(self) -> object:
        return self._model(*self._inputs)

    def _cast(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(torch.float32) if self._float32 else tensor

    def _seed(self, seed: int) -> None:
        random.seed(seed)
        numpy.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if self._device == "cuda":
            torch.cuda.manual_seed(seed)

    def _generators(self) -> list[torch.Generator]:
        return [torch.default_generator, *torch.cuda.default_generators]

    def _synchronize(self) -> None:
        if self._device == "cuda":
            torch.cuda.synchronize()
