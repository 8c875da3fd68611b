"""The operations that reference and candidate share, so that both are run in the same way."""

import base64
import math
import os
import random
import sys
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy.random
import torch

from stitch.runner import outputs, tensors, timing
from stitch.runner.channel import Channel, Message
from stitch.runner.inputs import Inputs
from stitch.runner.trace import Tracer
from stitch.runner.weights import Weights


def run_module(name: str, source: str, names: dict[str, Any]) -> ModuleType:
    """Imports source text that starts out with `names`. Triton and TorchScript need it in a file."""
    path = Path(f"{name}.py").absolute()
    path.write_text(source, encoding="utf-8")
    module = sys.modules[name] = ModuleType(name)
    vars(module).update(names, __name__=name, __file__=str(path))
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def fractions_for(sample: Message) -> torch.Tensor:
    generator = torch.Generator().manual_seed(sample["seed"])
    return torch.rand(sample["count"], generator=generator, dtype=torch.float64, device="cpu")


def layouts_of(leaves: dict[str, torch.Tensor]) -> list[Message]:
    return [tensors.describe(*item) for item in leaves.items()]


class Runner:
    def __init__(self, worker: Channel) -> None:
        # Imports and constructors run without the GPU's lease, until they touch the GPU.
        torch.cuda._lazy_call(lambda: worker.ask({"need": "device"}))
        self._model: Any = None
        self._inputs: Any = None
        self._arguments: list[Any] = []
        self._leaves: dict[str, torch.Tensor] = {}
        self._timed_output: object = None
        self._other_threads_ms = math.inf  # Until the timing begins.

    def load_task(
        self, source: str, seed: int, device: str, training: bool, float32: bool, precision: str
    ) -> str:
        """Returns the precision, which the task may set. Without one, PyTorch's settings stay as they are."""
        self._device = device
        self._weight_seed = seed
        self._training = training
        self._float32 = float32
        torch.set_num_threads(1)
        if device == "cuda":
            torch.cuda.is_available()  # Starts the driver, which takes a while and needs no lease.
        folder = Path.home() / "program"
        folder.mkdir()
        os.chdir(folder)
        self._seed(seed)
        self._task = run_module("task", source, {})
        for name in ("Model", "get_inputs", "get_init_inputs"):
            if not hasattr(self._task, name):
                raise NameError(
                    f"the task does not define {name}.\nA task is a Python file with a torch.nn.Module named "
                    "Model,\nget_inputs(), which returns a list of the arguments of forward,\n"
                    "and get_init_inputs(), which returns those of the constructor."
                )
        self._seed(seed)
        self._init_inputs = [
            self._cast(value).to(device) if isinstance(value, torch.Tensor) else value
            for value in self._task.get_init_inputs()
        ]
        self._model_class = self._task.Model
        if precision:
            precision = str(getattr(self._task, "PRECISION", precision))
        if precision and device == "cuda":
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision != "fp32"
        return precision

    def construct(self) -> None:
        self._seed(self._weight_seed)
        with torch.no_grad():
            self._model = self._model_class(*self._init_inputs)

    def _construct_with(self, **options: Any) -> Weights:
        """Takes the options of `Weights`."""
        weights = Weights(self._weight_seed, self._device, **options)
        try:
            with weights.watching():
                self.construct()
        except (RuntimeError, TypeError) as error:
            if not weights.has_moved or isinstance(error, torch.OutOfMemoryError):
                raise
            # The constructor computes with a large weight, and expects it on the host.
            weights = Weights(self._weight_seed, "cpu", **options)
            with weights.watching():
                self.construct()
        return weights

    def place(self) -> int:
        """Moves the model to the device. Returns the bytes of its parameters."""
        with torch.no_grad():
            self._model = self._model.to(device=self._device, dtype=torch.float32 if self._float32 else None)
        if not self._training:
            self._model.eval()
        timing.synchronize(self._device)
        return sum(parameter.nbytes for parameter in self._model.parameters())

    def load_inputs(self, file: int, packed: Message) -> None:
        self._drop_tensors()
        self._inputs = Inputs(file, packed, self._device)
        self._arguments = self._inputs.arguments()

    def call(
        self, seed: int, generators: list[str], variation: Message | None, sample: Message | None
    ) -> Message:
        """One checked call. `generators` are states to continue from, in place of the seed's.

        With a `variation` of the inputs, it also finds those that the call changes.
        """
        self._leaves = {}
        if variation:
            self._vary(variation)
        before = self._fingerprints() if variation else {}
        self._seed(seed)
        for generator, state in zip(self._generators(), generators, strict=False):
            generator.set_state(torch.frombuffer(bytearray(base64.b64decode(state)), dtype=torch.uint8))
        results = self._results(self._forward_to_the_end(), fractions_for(sample) if sample else None)
        after = self._fingerprints() if variation else {}
        inputs = dict(zip(self._inputs.names, self._inputs.tensors, strict=True))
        changed = {name: inputs[name] for name in before if before[name] != after[name]}
        self._leaves |= changed
        return results | {"changed_inputs": layouts_of(changed)}

    def warm_up(self, autograd: bool, calls: int) -> None:
        self._leaves = {}
        with torch.set_grad_enabled(autograd):
            timing.warm_up(self._forward, self._device, calls)
        self._other_threads_ms = timing.other_threads_ms()

    def time(self, autograd: bool, calls: int) -> list[float]:
        with torch.set_grad_enabled(autograd):
            return timing.time_calls(self._forward, self._device, calls)

    def time_launches(self, count: int) -> list[float]:
        with torch.no_grad():
            return timing.time_launches(self._forward, count)

    def gpu_use(self) -> Message:
        """The most bytes that it has held, and how often it was refused some, even if that was caught."""
        counts = torch.cuda.memory_stats_as_nested_dict()
        return {"peak": counts["allocated_bytes"]["all"]["peak"], "shortages": counts["num_ooms"]}

    def timed_call(self, clock: int, variation: Message) -> float | None:
        """Returns the milliseconds by a GPU's clock."""
        self._vary(variation)
        self._other_threads_ms = min(self._other_threads_ms, timing.other_threads_ms())
        with torch.no_grad():
            self._timed_output, ms = self._run_timed(clock)
        return ms

    def sample_output(self, clock: int, sample: Message) -> Message:
        """Of the timed call, which could not know these places."""
        timing.mark(clock)
        results = self._results(self._timed_output, fractions_for(sample))
        timing.mark(clock)
        self._timed_output, self._leaves = None, {}
        earlier, self._other_threads_ms = self._other_threads_ms, timing.other_threads_ms()
        return results | {"other_threads_ms": max(self._other_threads_ms - earlier, 0)}

    def trace(self, variation: Message | None, sample: Message | None) -> Message:
        """The results of one call, with the operators that it ran."""
        tracer = self._new_tracer()
        if variation:
            self._vary(variation)
        return self._traced_call(tracer, sample) | {"operators": list(tracer.operators.values())}

    def _run_timed(self, clock: int) -> tuple[object, float | None]:
        return timing.run_between_marks(self._forward, self._device, clock)

    def _new_tracer(self) -> Tracer:
        return Tracer(self._device)

    def _run_traced(self) -> object:
        return self._forward_to_the_end()

    def _traced_call(self, tracer: Tracer, sample: Message | None) -> Message:
        self._leaves = {}
        # Compiled code would hide its operators, and torch.compile would try to compile the tracer.
        eager = torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext()
        with eager, tracer:
            output = self._run_traced()
        tracer.before(tensors.among(outputs.tensors_in(output)))
        results = self._results(output, fractions_for(sample) if sample else None)
        self._leaves = {}
        return results

    def _drop_tensors(self) -> None:
        self._inputs, self._arguments, self._leaves = None, [], {}

    def _drop_variation(self) -> None:
        self._inputs.drop_variation()
        self._arguments, self._leaves = self._inputs.arguments(), {}

    def _vary(self, variation: Message) -> None:
        self._inputs.vary(variation)
        self._arguments = self._inputs.arguments()

    def _fingerprints(self) -> dict[str, tensors.Fingerprint]:
        named = zip(self._inputs.names, self._inputs.tensors, strict=True)
        return {name: tensors.fingerprint(tensor.untyped_storage()) for name, tensor in named}

    def _forward(self) -> object:
        return self._model(*self._arguments)

    def _forward_to_the_end(self) -> object:
        with torch.no_grad():
            output = self._forward()
        self._wait_for_kernels()
        return output

    def _wait_for_kernels(self) -> None:
        timing.synchronize(self._device)

    def _results(self, output: object, fractions: torch.Tensor | None) -> Message:
        self._leaves = {}
        structure = outputs.flatten(output, "output", self._leaves)
        sample = {} if fractions is None else tensors.sample(self._leaves, fractions)
        norms = tensors.norms(self._leaves) if sample else {}
        return {"structure": structure, "outputs": layouts_of(self._leaves), "sample": sample, "norms": norms}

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
