"""Runs a model with the errors that an honest program may have, to see what becomes of them in its output."""

import math
from typing import Any

import torch
from torch.utils._pytree import tree_map

from stitch.runner import tensors
from stitch.runner.operator_mode import OperatorMode
from stitch.runner.trace import count_flops

EPSILON = 2**-24  # of float32
APPROXIMATION = 2**-14  # relative; what the hardware's tanh and its kin may be off by
ONE_PASS_VARIANCE = 8  # times the error of its sums
APPROXIMATED = {"tanh", "sigmoid", "silu", "mish", "softplus", "erf", "gelu", "log_sigmoid_forward"}
SUMS = ("sum", "mean", "avg_pool", "softmax", "var", "std", "norm", "dot", "prod")
FUSED = ("rnn", "lstm", "gru", "attention", "transformer", "linear")  # These hide their products.


def terms_of(name: str, arguments: tuple[Any, ...], output: torch.Tensor) -> float:
    """How many are summed for an element of the output."""
    if flops := count_flops(name, arguments, output):
        return flops / 2 / output.numel()
    if not any(word in name for word in SUMS):
        return 0
    source = arguments[0]
    if "batch_norm" in name:  # Without statistics of its own, it sums nothing.
        return float(source.numel() / source.shape[1]) if any(x is True for x in arguments) else 0
    if "layer_norm" in name:
        return float(math.prod(arguments[1]))
    if "group_norm" in name:
        return float(source.numel() / source.shape[0] / arguments[6])
    if ("softmax" in name or name.startswith("cum")) and source.dim():
        return float(source.shape[arguments[1]])
    return float(source.numel() / output.numel())


class AllowedRounding(OperatorMode):
    """Cuts the operands of products short, adds serially, and approximates activations.

    With `biased` it makes only the mean of each error, and otherwise only the random rest.
    """

    def __init__(self, operand_error: float, biased: bool) -> None:
        super().__init__()
        self._operand_error = operand_error
        self._biased = biased

    def run(self, name: str, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        name = name.removesuffix("_")
        is_fused = any(word in name for word in FUSED)
        if self._operand_error and (is_fused or name.endswith(("mm", "mv")) or "convolution" in name):
            first = int(func._schema.is_mutable)
            args = (*args[:first], *tree_map(self._cut_short, args[first:]))
        if name == "gelu" and self._biased:
            kwargs = kwargs | {"approximate": "none" if kwargs.get("approximate") == "tanh" else "tanh"}
        output = func(*args, **kwargs)
        for result in tensors.among(output)[:1]:
            if result.dtype != torch.float32 or result.numel() == 0:
                continue
            terms = terms_of(name, args, result)
            error = EPSILON * math.sqrt(terms) * (ONE_PASS_VARIANCE if "norm" in name or "var" in name else 1)
            if self._operand_error and count_flops(name, args, result):
                error += EPSILON * terms / 8  # Tensor cores cut their sum short after every eight terms.
            error += APPROXIMATION * (name in APPROXIMATED or is_fused) + self._operand_error * is_fused
            if error > 2 * EPSILON:
                result.copy_(self._shrink(result, 2 * error))
        return output

    def _cut_short(self, value: Any) -> Any:
        is_operand = tensors.is_plain(value) and value.dtype == torch.float32 and value.dim() > 1
        return self._shrink(value, self._operand_error) if is_operand else value

    def _shrink(self, tensor: torch.Tensor, error: float) -> torch.Tensor:
        """By up to this share of each element."""
        if self._biased:
            return tensor * (1 - error / 2)
        return torch.empty_like(tensor).uniform_(1 - error / 2, 1 + error / 2).mul_(tensor)
