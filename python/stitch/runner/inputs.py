"""A draw of a task's inputs on the device, and the variations of it that the strict profile checks.

Reference and candidate each compute a variation from its seed, so no further gigabytes pass between them.
What happens to an element depends on its value or on its indices alone, never on chance. So zeros stay
zeros, and a symmetric or triangular matrix stays one.
"""

import math
from random import Random
from typing import Any

import numpy
import torch

from stitch.runner import tensors
from stitch.runner.channel import Message

REGIONS = 8  # along each dimension
SPIKE = 8  # One element in its square grows by it, and the rest shrink by it.
OUTLIERS = 16  # One element in so many is one.
PERIOD = 960  # of the factors of single indices; a multiple of the usual strides


def unit_of(tensor: torch.Tensor) -> float | None:
    """A power of two near the elements' size. None for whole numbers, such as labels, and complex ones."""
    if not tensor.is_floating_point():
        return None
    values = tensors.spread(tensor).cpu().double()
    values = values[values.isfinite()]
    if torch.equal(values, values.round()):
        return None
    return 2.0 ** round(math.log2(float(values.abs().mean())))


def is_movable(tensor: torch.Tensor, other_draw: torch.Tensor) -> bool:
    """Whether its whole numbers are drawn at random, and not sorted as offsets are."""
    values = tensors.spread(tensor).cpu()
    ranked = values.double() if values.dtype in tensors.SIGNED else values
    is_sorted = not values.is_complex() and bool((ranked[1:] >= ranked[:-1]).all())
    return not is_sorted and not torch.equal(values, tensors.spread(other_draw).cpu())


def scramble(source: torch.Tensor, out: torch.Tensor, frequency: float, random: Random) -> torch.Tensor:
    """Numbers from -1 to 1, equal for equal elements."""
    torch.mul(source, frequency * random.uniform(1, 2), out=out)
    return out.add_(random.uniform(0, math.tau)).sin_().nan_to_num_(1)


def index_factors(size: int, strength: float, seed: int, like: torch.Tensor) -> torch.Tensor:
    """Factors around 1 that differ between stretches of a dimension, and between neighbours."""
    factors = numpy.exp(strength * numpy.random.default_rng(seed + size).random(REGIONS + PERIOD))
    coarse, fine = (part[:size] / part[:size].mean() for part in numpy.split(factors, [REGIONS]))
    wide, narrow = (torch.from_numpy(part).to(like.dtype).to(like.device) for part in (coarse, fine))
    stretches = wide[:, None].expand(-1, math.ceil(size / len(wide))).reshape(-1)
    return stretches[:size] * narrow.repeat(math.ceil(size / len(narrow)))[:size]


def vary(source: torch.Tensor, out: torch.Tensor, unit: float, variation: Message, random: Random) -> None:
    kinds = variation["kind"].split()
    if "outliers" in kinds:  # They alone have the size of `scale`.
        chosen = scramble(source, out, 500 / unit, random) > math.cos(math.pi / OUTLIERS)
        torch.where(chosen, source.sign().mul_(variation["scale"]), source, out=out)
        return
    if "signs" in kinds and "values" in kinds:
        # Only a quarter change their sign, so that a sum still shows which regions went into it.
        kept, turned = random.uniform(0.5, 1), random.uniform(0.5, 1)
        scramble(source, out, 500 / unit, random).gt_(math.sqrt(0.5))
        out.mul_(-turned - kept).add_(kept).mul_(source)
    elif "signs" in kinds:
        scramble(source, out, 500 / unit, random).sign_().mul_(source)
    elif "spikes" in kinds:
        # A few elements outweigh the rest, so that a single term shows in a long sum.
        scramble(source, out, 500 / unit, random).gt_(math.cos(math.pi / SPIKE**2))
        out.mul_(SPIKE - 1 / SPIKE).add_(1 / SPIKE).mul_(source)
    elif "values" in kinds:
        # Each element shrinks by up to a half, and so keeps its sign.
        middle = random.uniform(0.65, 0.85)
        scramble(source, out, 20 / unit, random).mul_(0.15).add_(middle).mul_(source)
    else:
        out.copy_(source)
    if "regions" in kinds:
        for dim, size in enumerate(out.shape):
            factors = index_factors(size, 2 / math.sqrt(out.dim()), variation["seed"], out)
            out.mul_(factors.view(-1, *[1] * (out.dim() - dim - 1)))
    if variation["scale"] != 1:
        out.mul_(variation["scale"])


def vary_float8(
    source: torch.Tensor, out: torch.Tensor, unit: float, variation: Message, random: Random
) -> None:
    wide = torch.empty_like(source, dtype=torch.float32)
    vary(source.float(), wide, unit, variation, random)
    out.copy_(wide.clamp_(torch.finfo(out.dtype).min, torch.finfo(out.dtype).max))


def can_splice(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Not if they may have to stay distinct, as in a permutation, or keep their sum, as sizes of parts do."""
    values = tensors.spread(first).tolist()
    return len(set(values)) < len(values) and bool(tensors.bits(first).sum() != tensors.bits(second).sum())


def mix(first: torch.Tensor, second: torch.Tensor, out: torch.Tensor, splice: bool, random: Random) -> None:
    """Parts of two draws, each rotated. Unlike a rotation alone, that changes how often each value occurs."""
    cut = round(out.numel() * random.uniform(0.25, 0.75))
    if not splice:
        cut = random.choice([0, out.numel()])
    head, tail = (tensors.bits(x).flatten().roll(random.randrange(1 << 30)) for x in (first, second))
    tensors.bits(out).copy_(torch.cat([head[:cut], tail[cut:]]).view(out.shape))


def blank(layout: Message, device: str) -> torch.Tensor:
    """Room for an input, with the task's own strides."""
    dtype, view = getattr(torch, layout["dtype"]), layout["view"]
    if not view:
        return torch.empty_strided(layout["shape"], layout["strides"], dtype=dtype, device=device)
    memory = torch.zeros(view["length"], dtype=dtype, device=device)
    return memory.as_strided(layout["shape"], view["strides"], view["offset"])


class Inputs:
    def __init__(self, file: int, packed: Message, device: str) -> None:
        self.packed, self._device = packed, device
        self.layouts = [layout for layout in packed["tensors"] if "second_draw_of" not in layout]
        self.names: list[str] = [layout["name"] for layout in self.layouts]
        loaded = [
            tensors.transfer(
                torch.empty_strided(stored.shape, layout["strides"], dtype=stored.dtype, device=device),
                stored,
            )
            for layout, stored in zip(packed["tensors"], tensors.mapped(file, packed["tensors"]), strict=True)
        ]
        count = len(self.layouts)
        self._drawn = loaded[:count]
        seconds = zip(packed["tensors"][count:], loaded[count:], strict=True)
        self._second_draws = {layout["second_draw_of"]: tensor for layout, tensor in seconds}
        self._spliced = {i for i, second in self._second_draws.items() if can_splice(self._drawn[i], second)}
        self._units = [unit_of(tensor) for tensor in self._drawn]
        self.drop_variation()

    def arguments(self) -> list[Any]:
        return tensors.unpack_inputs(self.packed, self.tensors)

    def exact_arguments(self) -> list[Any]:
        """Copies, in float64."""
        copies = [x.to(torch.float64 if x.is_floating_point() else x.dtype, copy=True) for x in self.tensors]
        return tensors.unpack_inputs(self.packed, copies)

    def drop_variation(self) -> None:
        self._buffers: list[torch.Tensor] = []
        self.tensors = self._drawn

    def vary(self, variation: Message) -> None:
        """Every variation lies at the same addresses, until one is dropped."""
        self._buffers = self._buffers or [blank(layout, self._device) for layout in self.layouts]
        self.vary_into(self._buffers, variation)
        # New views, since a model may reshape its inputs in place.
        self.tensors = [buffer.detach() for buffer in self._buffers]

    def vary_into(self, targets: list[torch.Tensor], variation: Message) -> None:
        """They have the strides of blanks."""
        random = Random(variation["seed"])
        is_own = variation["kind"] == "drawn"
        # One choice for all that must fit each other, as offsets do.
        takes_second = not is_own and random.random() < 0.5
        for index, (source, target, unit) in enumerate(zip(self._drawn, targets, self._units, strict=True)):
            layout, second = self.layouts[index], self._second_draws.get(index, source)
            out = torch.empty_like(source) if layout["view"] else target
            if unit is not None:
                (vary_float8 if tensors.is_float8(source) else vary)(source, out, unit, variation, random)
            elif layout["movable"] and not is_own:
                mix(source, second, out, index in self._spliced, random)
            else:
                out.copy_(second if takes_second else source)
            if out is not target:
                once = tuple(slice(None) if stride else slice(1) for stride in target.stride())
                target[once].copy_(out[once])
