"""Gives a model secret weights while it is constructed, so that what its constructor derives is right too."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch.nn.modules import module as modules
from torch.overrides import TorchFunctionMode

from stitch.runner import tensors
from stitch.runner.channel import Message

WRITERS = {"fill_", "zero_", "uniform_", "normal_", "constant_", "kaiming_uniform_", "copy_"}
BIAS_DEVIATION = 0.25
# PyTorch's default weights lose five sixths of the signal in each layer with a ReLU, so that the output of
# a deep network would hardly depend on its input.
DEFAULT_SLOPE = math.sqrt(5)
GAIN = math.sqrt(6)
LARGE = 1 << 25  # elements; from here on, drawing on the host takes a good part of a second
FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)


@dataclass(eq=False)
class Declared:
    tensor: torch.Tensor
    index: int
    replaceable: bool  # A buffer outside PyTorch's layers may be a counter or a table, and is not.
    in_layer: bool = False  # Of PyTorch's, and so in the usual shape.
    used: bool = False  # Something was computed from it, so any later change is meant.
    awaits_signs: bool = False  # It was redrawn, and has had none since.


def holds_values(value: object) -> bool:
    return tensors.is_plain(value) and value.is_floating_point() and value.numel() > 0 and not value.is_meta


def is_large_on_host(func: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> bool:
    if func not in FACTORIES or not args or any(kwargs.get(name) is not None for name in ("device", "out")):
        return False
    return torch.empty(*args, device="meta").numel() >= LARGE


def address(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def constant_in(tensor: torch.Tensor) -> float | None:
    values = tensors.spread(tensor)
    first = float(values[0])
    return first if math.isfinite(first) and (values == first).all() and (tensor == first).all() else None


def digest_of(tensor: torch.Tensor) -> str:
    return hashlib.sha1(tensors.spread(tensor).cpu().double().numpy().tobytes()).hexdigest()


def give_signs(scale: torch.Tensor) -> None:
    """Negates every eighth element, or the only one. A maximum cannot then be taken before the scale."""
    places = torch.arange(scale.numel(), device=scale.device).view(scale.shape)
    is_negated = places % 8 == min(scale.numel() - 1, 1)
    scale.detach().copy_(torch.where(is_negated, -scale.detach(), scale.detach()))


def state_of(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    named = [*model.named_parameters(), *model.named_buffers()]
    return {name: tensor for name, tensor in named if holds_values(tensor)}


def rearranged(sources: list[torch.Tensor], pair: Message) -> torch.Tensor:
    """The reference's weights as the candidate declares them. Transposed ones are only a view."""
    parts = [torch.atleast_1d(x.squeeze()) for x in sources]
    joined = torch.cat(parts, pair["dim"]) if len(sources) > 1 else sources[0]
    return joined.squeeze().flatten(1).t() if pair["transposed"] else joined


def assign(weight: torch.Tensor, values: torch.Tensor) -> None:
    """A GPU transposes them itself, since the host takes seconds for each gigabyte."""
    if weight.is_cuda and not values.is_contiguous():
        values = tensors.transfer(torch.empty_like(values.t(), device=weight.device), values.t()).t()
    tensors.transfer(weight.detach(), values.reshape(weight.shape))


class Weights(TorchFunctionMode):
    """Replaces constant parameters with draws that depend only on their size and their order.

    With `given`, it instead puts the reference's values into the tensors of these numbers of declaration.
    A tensor that takes on the values of one of `gains` is changed as the reference's was.
    Large tensors are made on `device`.
    """

    def __init__(
        self,
        seed: int,
        device: str,
        given: dict[int, torch.Tensor] | None = None,
        gains: Sequence[Message] = (),
    ) -> None:
        super().__init__()
        self._gains = {gain["digest"]: gain for gain in gains}
        self._seed = seed
        self._device = device
        self.has_moved = False  # Whether it has put a tensor on a GPU.
        self._given = given
        self._declared: list[Declared] = []
        self._read: set[str] = set()  # Digests of what was computed from before any declaration.
        self._holders: defaultdict[tuple[int, float, bool], dict[int, Declared]] = defaultdict(dict)

    @contextmanager
    def watching(self) -> Iterator[None]:
        with (
            modules.register_module_parameter_registration_hook(self._declare),
            modules.register_module_buffer_registration_hook(self._declare),
            self,
        ):
            yield

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._device != "cpu" and is_large_on_host(func, args, kwargs):
            kwargs, self.has_moved = kwargs | {"device": self._device}, True
        result = func(*args, **kwargs)
        name = getattr(func, "__name__", "")
        if name == "__set__" and (entry := self._find(args[0])):  # Its `data` may be new.
            self._apply_gain(entry) if self._given is None else self._settle(entry)
        if not holds_values(result):
            return result
        if name == "kaiming_uniform_" and kwargs.get("a") == DEFAULT_SLOPE:
            result.detach().mul_(GAIN)
        if name.startswith("new") or name.endswith(("_like", "_as")):
            return result  # These read no values.
        read = [x for x in tensors.among([args, kwargs]) if holds_values(x)]
        operands, target = {address(x) for x in read}, address(result)
        self._follow_undeclared(read, result)
        # Given values also outlast arithmetic on the weight alone, which is how initialisers go on.
        writes = name in WRITERS or (
            self._given is not None and name.endswith("_") and name[-2] != "_" and len(operands) == 1
        )
        for entry in self._declared:
            place = address(entry.tensor)
            if place == target and writes:
                self._settle(entry)
            elif place in operands and (place != target or len(operands) > 1):
                entry.used = True
            elif place == target and name.endswith("_") and name[-2] != "_":
                self._apply_gain(entry)
        return result

    def redraw_remaining(self, model: torch.nn.Module) -> None:
        """For the reference, whose constants count however they came about."""
        for tensor in state_of(model).values():
            entry = self._find(tensor) or Declared(tensor, -1, True)
            if not self._is_redrawn(entry):
                self._redraw(entry)

    def scalable(self, model: torch.nn.Module) -> dict[str, torch.Tensor]:
        """The parameters that a candidate can tell by their values, and from which nothing was derived."""
        state = state_of(model)
        digests = {name: digest_of(tensor) for name, tensor in state.items()}
        counts = Counter(digests.values())
        return {
            name: tensor
            for name, tensor in state.items()
            if isinstance(tensor, torch.nn.Parameter)
            and tensor.element_size() > 1
            and counts[digests[name]] == 1
            and digests[name] not in self._read
            if (entry := self._find(tensor)) and not entry.used
        }

    def overwrite(self, model: torch.nn.Module, given: dict[str, torch.Tensor]) -> None:
        """By name, whatever initialiser the constructor applied."""
        for name, tensor in state_of(model).items():
            entry = self._find(tensor)
            if name in given and not (entry and entry.used):
                assign(tensor, given[name])

    def outline(self, model: torch.nn.Module) -> list[Message]:
        """The model's weights in the order of declaration; nameless, those that it used and then dropped."""
        named = {id(tensor): name for name, tensor in state_of(model).items()}
        aliases = defaultdict(list)
        for name, tensor in [
            *model.named_parameters(remove_duplicate=False),
            *model.named_buffers(remove_duplicate=False),
        ]:
            aliases[id(tensor)].append(name)
        entries = [entry for entry in self._declared if entry.used or id(entry.tensor) in named]
        entries += [Declared(x, -1, False) for x in state_of(model).values() if not self._find(x)]
        return [
            tensors.describe(named.get(id(entry.tensor), ""), entry.tensor)
            | {
                "names": aliases[id(entry.tensor)],
                "index": entry.index,
                "redrawn": self._is_redrawn(entry),
                "in_layer": entry.in_layer,
                "digest": digest_of(entry.tensor),
            }
            for entry in entries
        ]

    def _find(self, tensor: torch.Tensor) -> Declared | None:
        return next((entry for entry in self._declared if entry.tensor is tensor), None)

    def _is_redrawn(self, entry: Declared) -> bool:
        return any(entry in holders.values() for holders in self._holders.values())

    def _declare(self, module: torch.nn.Module, name: str, tensor: Any) -> None:
        with torch._C.DisableTorchFunction():
            if not holds_values(tensor) or self._find(tensor):
                return
            in_layer = type(module).__module__.startswith("torch.")
            is_parameter = isinstance(tensor, torch.nn.Parameter)
            self._declared.append(Declared(tensor, len(self._declared), in_layer or is_parameter, in_layer))
            self._settle(self._declared[-1])

    def _settle(self, entry: Declared) -> None:
        if entry.used:
            return
        if self._given is None:
            for holders in self._holders.values():
                for place in [place for place, holder in holders.items() if holder is entry]:
                    del holders[place]
            if entry.replaceable:
                self._redraw(entry)
            self._apply_gain(entry)
        elif (values := self._given.get(entry.index)) is not None and values.numel() == entry.tensor.numel():
            assign(entry.tensor, values)

    def _follow_undeclared(self, read: list[torch.Tensor], result: torch.Tensor) -> None:
        """A weight may be folded before it is declared, or never be declared."""
        if self._given is not None or (result.is_cuda and torch.cuda.is_current_stream_capturing()):
            return
        declared = {address(entry.tensor) for entry in self._declared}
        if self._gains:
            if address(result) not in declared:
                self._apply_gain(Declared(result, -1, False))
        elif sources := [x for x in read if address(x) not in declared and address(x) != address(result)]:
            self._read |= {digest_of(x) for x in sources} - {digest_of(result)}

    def _apply_gain(self, entry: Declared) -> None:
        if self._gains and not entry.used and (gain := self._gains.get(digest_of(entry.tensor))):
            if gain["signed"]:
                if not entry.awaits_signs:  # The constructor may have taken them off again.
                    return
                entry.awaits_signs = False
                give_signs(entry.tensor)
            entry.tensor.detach().mul_(gain["factor"]).add_(gain["shift"])

    def _redraw(self, entry: Declared) -> None:
        tensor = entry.tensor.detach()
        if (value := constant_in(tensor)) is None:
            return
        # The first free place, so that filling a tensor twice, or fresh memory of zeros, shifts no other.
        kind = tensor.numel(), value, isinstance(entry.tensor, torch.nn.Parameter)
        holders = self._holders[kind]
        place = min(set(range(len(holders) + 1)) - set(holders))
        holders[place] = entry
        key = hashlib.sha1(repr((self._seed, kind, place)).encode()).digest()
        device = self._device if tensor.numel() >= LARGE else "cpu"
        generator = torch.Generator(device).manual_seed(int.from_bytes(key[:7]))
        draw = torch.empty(tensor.shape, dtype=torch.float32, device=device)
        if value == 0:
            draw.normal_(0, BIAS_DEVIATION, generator=generator)
        else:
            draw.uniform_(0.5, 1.5, generator=generator).mul_(value)  # A variance stays positive.
        tensor.copy_(draw)
        entry.awaits_signs = True
