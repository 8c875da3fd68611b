"""The task with one part left out, which mutation.json names.

It raises NoSuchPart if the task has none. With `prove`, it is the task itself, and raises Differs as soon as
the part matters to an output in float64.
"""

import copy
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from task import Model
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

MUTATION = json.loads(Path("mutation.json").read_text())
ACTIVATIONS = {
    *("relu", "relu6", "leaky_relu", "elu", "selu", "gelu", "silu", "mish", "softplus", "sigmoid", "tanh"),
    *("hardtanh", "hardswish", "hardsigmoid"),
}
PRODUCTS = (nn.Linear, nn.modules.conv._ConvNd)
ROUNDING = 1e-6  # relative to an output's largest element; float32 cannot show less


class NoSuchPart(Exception):  # noqa: N818
    pass


class Differs(Exception):  # noqa: N818
    pass


def chosen(parts: list[Any]) -> Any:
    if len(parts) <= MUTATION["last"]:
        raise NoSuchPart
    return parts[-1 if MUTATION["last"] else 0]


class Activations(TorchFunctionMode):
    """Counts them, and leaves out the one of this number."""

    def __init__(self, skipped: int) -> None:
        super().__init__()
        self.count = 0
        self._skipped = skipped

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "").removesuffix("_") in ACTIVATIONS:
            self.count += 1
            if self.count - 1 == self._skipped:
                return args[0].clone()
        return func(*args, **kwargs or {})


def columns_of(model: nn.Module, least: int) -> torch.Tensor:
    """A product's weight, by its input channel first."""
    layers: list[Any] = [layer for layer in model.modules() if isinstance(layer, PRODUCTS)]
    weights = [x.weight if getattr(x, "transposed", False) else x.weight.transpose(0, 1) for x in layers]
    columns: torch.Tensor = chosen([weight for weight in weights if len(weight) >= least])
    return columns


def drop_layer(model: nn.Module, rehearse: Callable[[], object]) -> None:
    """One that has weights, and keeps the shape of its input."""
    fitting: dict[nn.Module, None] = {}

    def note(layer: nn.Module, inputs: Any, output: Any) -> None:
        if inputs and isinstance(output, torch.Tensor) and output.shape == getattr(inputs[0], "shape", None):
            fitting[layer] = None

    hooks = [x.register_forward_hook(note) for x in model.modules() if list(x.parameters(recurse=False))]
    rehearse()
    for hook in hooks:
        hook.remove()
    chosen(list(fitting)).register_forward_hook(lambda layer, inputs, output: inputs[0].clone())


def mutate(model: nn.Module, inputs: tuple[Any, ...]) -> Callable[..., Any]:
    """Changes the model, and returns its forward."""

    def rehearse() -> object:
        return Model.forward(model, *tree_map_only(torch.Tensor, torch.clone, inputs))

    skipped = -1
    match MUTATION["part"]:
        case "bias":
            chosen([x for name, x in model.named_parameters() if "bias" in name]).zero_()
        case "channel":
            columns = columns_of(model, 2)
            columns[len(columns) // 2].zero_()
        case "sum":
            columns = columns_of(model, 16)
            columns[-(len(columns) // 8) :].zero_()
        case "layer":
            drop_layer(model, rehearse)
        case "activation":
            with Activations(-1) as activations:
                rehearse()
            skipped = chosen(list(range(activations.count)))

    def forward(*given: Any) -> Any:
        with Activations(skipped):
            return Model.forward(model, *given)

    return forward


def in_float64(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.to(torch.float64 if tensor.is_floating_point() else tensor.dtype, copy=True)


class ModelNew(Model):
    mutant: Any = None
    exact: Any = None

    def forward(self, *inputs: Any) -> Any:
        if not MUTATION["prove"]:
            self.mutant = self.mutant or mutate(self, inputs)
            return self.mutant(*inputs)

        def exact_inputs() -> Any:
            return tree_map_only(torch.Tensor, in_float64, inputs)

        if not self.mutant:
            whole, changed = (copy.deepcopy(self).double() for _ in range(2))
            self.mutant = mutate(changed, exact_inputs())
            self.exact = lambda *given: Model.forward(whole, *given)
        outputs = (tree_leaves(forward(*exact_inputs())) for forward in (self.exact, self.mutant))
        for wanted, got in zip(*outputs, strict=True):
            if isinstance(wanted, torch.Tensor):
                wanted, got = wanted.double(), got.double()
                if not torch.allclose(got, wanted, 0, ROUNDING * float(wanted.abs().max()), equal_nan=True):
                    raise Differs
        return super().forward(*inputs)
