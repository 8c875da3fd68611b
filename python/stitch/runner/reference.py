"""The reference process: draws inputs, keeps the expected values and measures outputs against them."""

import base64
import copy
import gc
import os
from contextlib import ExitStack, suppress
from typing import Any

import torch

from stitch.runner import tensors
from stitch.runner.channel import Channel, Message
from stitch.runner.gains import Multipliers, ProductScaler, gain_for, size_of
from stitch.runner.inputs import is_movable, unit_of
from stitch.runner.measures import measure, rounding, summarise
from stitch.runner.outputs import flatten
from stitch.runner.rounding import AllowedRounding
from stitch.runner.runner import Runner, run_module
from stitch.runner.shared_memory import driver
from stitch.runner.ties import Nudged, Ties, is_quantised
from stitch.runner.weights import digest_of, give_signs, state_of


class Reference(Runner):
    def __init__(self, worker: Channel) -> None:
        super().__init__(worker)
        self._to_store: list[torch.Tensor] = []
        self._exact_model: Any = None
        self._plain_model: Any = None
        self._expected: list[dict[str, torch.Tensor]] = []
        self._ties: list[dict[str, Ties]] = []
        self._variation: Message | None = None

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

    def construct_secretly(self) -> None:
        weights = self._construct_with()
        weights.redraw_remaining(self._model)
        self._scalable = list(weights.scalable(self._model))
        self._outline = [entry for entry in weights.outline(self._model) if entry["name"]]

    def scale_weights(
        self,
        variation: Message,
        product: float,
        offset: float,
        shift: float | None,
        other_gain: float,
        signs: bool,
        negated: int | None,
    ) -> Message:
        """Gives products and biases these sizes. With a `shift`, that is added to each vector that was drawn.
        Matrices that enter no product as they are get `other_gain`. With `signs`, scales get some negative.
        Every other scalar scale is negated, from number `negated` on.

        Returns the gains, and an outline of the weights, which `store_tensors` then writes.
        """
        state, outline = state_of(self._model), {entry["name"]: entry for entry in self._outline}
        scalable = {name: state[name] for name in self._scalable}
        scales = [
            name
            for name, x in scalable.items()
            if signs and outline[name]["redrawn"] and x.numel() > 1 and (x > 0).all()
        ]
        scalars = self._scalar_scales(scalable, variation)
        if negated is not None:
            scales += scalars[negated::2]
        for name in scales:
            give_signs(scalable[name])
        changes: dict[str, tuple[float, float]] = {}
        for name, tensor in scalable.items():
            if tensor.squeeze().dim() <= 1 and ("bias" in name or shift is not None):
                gain = gain_for(size_of(tensor), offset)
                if shift is None and gain < 1:
                    continue
                changes[name] = gain, shift or 0
                tensor.detach().mul_(gain).add_(shift or 0)
        if matrices := {name: x for name, x in scalable.items() if x.dim() > 1 and name not in changes}:
            self._vary(variation)
            with ProductScaler(matrices, product) as scaler:
                self._forward_to_the_end()
            changes |= {name: (gain, 0) for name, gain in scaler.gains.items()}
        others = [name for name, x in matrices.items() if name not in changes and x.squeeze().dim() > 1]
        for name in others:
            changes[name] = other_gain, 0
            matrices[name].detach().mul_(other_gain)
        gains = []
        for name, (factor, added) in (dict.fromkeys(scales, (1.0, 0.0)) | changes).items():
            if (factor, added) != (1, 0) or name in scales:
                gains.append(
                    {
                        "digest": outline[name]["digest"],
                        "factor": factor,
                        "shift": added,
                        "signed": name in scales,
                    }
                )
                outline[name]["digest"] = digest_of(state[name])
        self._to_store = [state[name] for name in outline]
        return {
            "gains": gains,
            "outline": self._outline,
            "has_others": bool(others),
            "has_signs": bool(scales),
            "scalars": len(scalars),
        }

    def _scalar_scales(self, weights: dict[str, torch.Tensor], variation: Message) -> list[str]:
        """Not those in half types, which a program may keep in float32 and so with other values."""
        scalars = {name: x for name, x in weights.items() if x.numel() == 1 and x.element_size() > 2}
        if not scalars:
            return []
        self._vary(variation)
        with Multipliers(scalars) as multipliers:
            self._forward_to_the_end()
        return [name for name in scalars if name in multipliers.found]

    def draw(self, seed: int, on_device: bool, varied: bool) -> Message:
        """Describes new inputs, which `store_tensors` then writes."""
        self._drop_tensors()
        packed, self._to_store = tensors.pack_inputs(self._get_inputs(seed, on_device))
        whole = [i for i, tensor in enumerate(self._to_store) if varied and unit_of(tensor) is None]
        if whole:
            self._add_second_draw(packed["tensors"], whole, self._get_inputs(seed ^ 1, on_device))
        return packed

    def _add_second_draw(self, layouts: list[Message], whole: list[int], inputs: list[Any]) -> None:
        """Of the whole numbers, which only the task can vary. It also tells labels from a fixed mask."""
        others = tensors.pack_inputs(inputs)[1]
        fits = [(x.shape, x.dtype) for x in others] == [(x.shape, x.dtype) for x in self._to_store]
        for i in whole:
            layouts[i]["movable"] = i < len(others) and is_movable(self._to_store[i], others[i])
            if fits and not torch.equal(tensors.bits(self._to_store[i]), tensors.bits(others[i])):
                layouts.append(layouts[i] | {"second_draw_of": i})
                self._to_store.append(others[i])

    def store_tensors(self, file: int) -> None:
        tensors.store(file, self._to_store)
        self._to_store = []

    def keep_expected(self, summaries: bool, on_host: bool) -> Message:
        """Of the last call's results. With `on_host` it keeps them there."""
        kept = {name: tensors.host_copy(leaf) for name, leaf in self._leaves.items() if on_host}
        self._expected.append(kept)
        self._ties.append(self._find_ties(kept, self._variation) if self._variation else {})
        states = [bytes(generator.get_state().numpy()) for generator in self._generators()]
        return {
            "index": len(self._expected) - 1,
            "summaries": {name: summarise(leaf) for name, leaf in self._leaves.items() if summaries},
            "generators": [base64.b64encode(state).decode() for state in states],
        }

    def has_drawn(self, seed: int) -> bool:
        """Whether the last call, which began from this seed, took random numbers from PyTorch."""
        states = [generator.get_state() for generator in self._generators()]
        self._seed(seed)
        return not all(
            torch.equal(x.get_state(), state) for x, state in zip(self._generators(), states, strict=True)
        )

    def measure_rounding(self, variation: Message, scales: dict[str, float], cap: float) -> Message:
        """The last call's errors against a run in float64, by output; nothing where there is no such run."""
        outputs = self._keep_outputs()
        self._vary(variation)
        exact: dict[str, torch.Tensor] = {}
        usual = torch.get_default_dtype()
        try:
            if self._exact_model is None:
                self._exact_model = copy.deepcopy(self._model).double()
            torch.set_default_dtype(torch.float64)
            flatten(self._exact_forward(), "output", exact)
            return {name: rounding(leaf, exact[name], scales[name], cap) for name, leaf in outputs.items()}
        except Exception:
            return {}  # It has no room for float64, or names its types.
        finally:
            torch.set_default_dtype(usual)

    def measure_allowance(
        self, variation: Message, scales: dict[str, float], cap: float, operand_error: float, biased: bool
    ) -> Message:
        """How far the errors that an honest program may have move the last call's outputs; or nothing."""
        outputs = self._keep_outputs()
        self._vary(variation)
        self._seed(variation["seed"])
        moved: dict[str, torch.Tensor] = {}
        try:
            with AllowedRounding(operand_error, biased):
                output = self._forward_to_the_end()
            flatten(output, "output", moved)
            return {name: rounding(moved[name], leaf, scales[name], cap) for name, leaf in outputs.items()}
        except Exception:
            return {}  # It has no room, or the errors change a shape.

    def prepare_timing(self) -> None:
        self._exact_model = None
        self._plain_model = self._model
        if self._device == "cuda":
            torch.cuda.reset_peak_memory_stats()  # Drawing and float64 are no part of what the model needs.

    def use_autocast(self, dtype: str) -> None:
        """From now on the model computes in this type where PyTorch would choose to; empty for none."""
        self._model = self._plain_model
        if dtype:
            # The outer context lasts, and with it the weights that have been cast.
            ExitStack().enter_context(torch.autocast(self._device, enabled=False))
            self._model = torch.autocast(self._device, getattr(torch, dtype))(self._model.forward)

    def compile_model(self) -> None:
        os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # Its pool would break the limit on processes.
        self._model = torch.compile(self._model)

    def retire(self) -> int:
        """Gives up all but the expected values, the CUDA context included. Returns its peak on the GPU."""
        self._model = self._plain_model = None
        self._drop_tensors()
        if self._device != "cuda":
            return 0
        peak = torch.cuda.max_memory_allocated()
        gc.collect()
        gc.disable()  # No destructor may call CUDA from here on.
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
        driver().cuDevicePrimaryCtxReset_v2(0)
        return peak

    def compare(self, file: int, index: int, rules: list[Message], start: int) -> list[Message]:
        """Measures a window on the candidate's bytes, which are read with the expected values' layouts."""
        expected = [self._expected[index][rule["name"]] for rule in rules]
        ties = [self._ties[index].get(rule["name"]) for rule in rules]
        parts = tensors.parts(expected, start, os.fstat(file).st_size)
        return [
            facts for part in parts for facts in measure(file, part, rules[part.tensor], ties[part.tensor])
        ]

    @torch.no_grad()
    def _exact_forward(self) -> object:
        cudnn: Any = torch.backends.cudnn
        if self._device == "cuda" and cudnn.enabled:
            # cuDNN's convolutions are slow in float64. PyTorch's own refuse some large tensors.
            with suppress(RuntimeError), ExitStack() as stack:
                stack.callback(setattr, cudnn, "enabled", True)
                cudnn.enabled = False
                return self._exact_model(*self._inputs.exact_arguments())
        return self._exact_model(*self._inputs.exact_arguments())

    def _keep_outputs(self) -> dict[str, torch.Tensor]:
        """The last call's, out of the next one's way."""
        self._leaves = {
            name: leaf.clone() for name, leaf in self._leaves.items() if name.startswith("output")
        }
        return self._leaves

    def _vary(self, variation: Message) -> None:
        self._variation = variation
        super()._vary(variation)

    def _find_ties(self, expected: dict[str, torch.Tensor], variation: Message) -> dict[str, Ties]:
        """Of the last call's quantised outputs, from two more calls."""
        codes = {
            name: leaf.clone()
            for name, leaf in expected.items()
            if name.startswith("output") and is_quantised(leaf)
        }
        ties = {name: Ties() for name in codes}
        if ties:
            self._leaves = {name: leaf.clone() for name, leaf in self._leaves.items()}
            for direction in (-1, 1):
                self._vary(variation)
                nudged: dict[str, torch.Tensor] = {}
                with Nudged(direction):
                    flatten(self._forward_to_the_end(), "output", nudged)
                for name, found in ties.items():
                    found.add(codes[name], nudged[name].to(codes[name].device))
        return ties

    def _get_inputs(self, seed: int, on_device: bool) -> list[Any]:
        return [self._cast(x) if isinstance(x, torch.Tensor) else x for x in self._call_task(seed, on_device)]

    def _call_task(self, seed: int, on_device: bool) -> Any:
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
