"""Scales a reference's weights by the activations that they produce, so that each part shows in its output.

A gain is a power of two, which is exact in every type.
"""

import math
from typing import Any

import torch

from stitch.runner import tensors
from stitch.runner.operator_mode import OperatorMode
from stitch.runner.weights import address

LEEWAY = 1  # octaves by which a size may miss its aim


def size_of(tensor: torch.Tensor) -> float:
    return float(tensors.spread(tensor).double().square().mean().sqrt())


def gain_for(size: float, aim: float) -> float:
    if not 0 < size < math.inf or abs(octaves := math.log2(aim / size)) <= LEEWAY:
        return 1
    return float(2.0 ** round(octaves))


class Multipliers(OperatorMode):
    """Finds which of these weights a call multiplies by, as they are."""

    def __init__(self, weights: dict[str, torch.Tensor]) -> None:
        super().__init__()
        self.found: set[str] = set()
        self._names = {address(weight): name for name, weight in weights.items()}

    def run(self, name: str, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if name in ("mul", "mul_"):
            operands = {address(x) for x in args if tensors.is_plain(x)}
            self.found |= {self._names[place] for place in operands & self._names.keys()}
        return func(*args, **kwargs)


class ProductScaler(OperatorMode):
    """During one call, multiplies each of these weights so that its product gets the size `aim`."""

    def __init__(self, weights: dict[str, torch.Tensor], aim: float) -> None:
        super().__init__()
        self.gains: dict[str, float] = {}
        self._weights = weights
        self._names = {address(weight): name for name, weight in weights.items()}
        self._aim = aim

    def run(self, name: str, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if name in ("addmm", "convolution", "mm", "bmm"):
            first = int(name == "addmm")
            for operand in args[first : first + 2]:
                if tensors.is_plain(operand) and (weight := self._names.get(address(operand))):
                    self._scale(weight, name, func, args, kwargs)
                    break
        return func(*args, **kwargs)

    def _scale(
        self, weight: str, name: str, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        if weight in self.gains:  # It may be recurrent, and a gain would then make it chaotic.
            gain, self.gains[weight] = 1 / self.gains[weight], 1
        else:
            if name == "convolution":
                args = (*args[:2], None, *args[3:])
            product = func(*args, **kwargs | ({"beta": 0} if name == "addmm" else {}))
            gain = self.gains[weight] = gain_for(size_of(product), self._aim) if product.numel() else 1
        if gain != 1:
            self._weights[weight].detach().mul_(gain)
