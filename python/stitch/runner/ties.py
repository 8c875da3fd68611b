"""A quantiser's codes at a tie, where float32's last bits decide and both neighbours are right."""

from typing import Any

import torch

from stitch.runner.operator_mode import OperatorMode

NUDGE = 2**-20  # relative; about eight units in float32's last place


def is_quantised(tensor: torch.Tensor) -> bool:
    return tensor.element_size() == 1 and tensor.dtype != torch.bool


class Nudged(OperatorMode):
    """Moves all that is about to be rounded a little toward zero, or away from it."""

    def __init__(self, direction: int) -> None:
        super().__init__()
        self._factor = 1 + direction * NUDGE

    def run(self, name: str, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        to_float8 = name == "_to_copy" and "float8" in str(kwargs.get("dtype"))
        if not (to_float8 or name in ("round", "round_")) or not args[0].is_floating_point():
            return func(*args, **kwargs)
        result = func(args[0].float() * self._factor, *args[1:], **kwargs)
        if to_float8:
            return result
        return args[0].copy_(result) if name == "round_" else result.to(args[0].dtype)


class Ties:
    """The other codes that some elements of one output may have."""

    def __init__(self) -> None:
        self._others: list[tuple[torch.Tensor, torch.Tensor]] = []

    def add(self, expected: torch.Tensor, nudged: torch.Tensor) -> None:
        if nudged.shape == expected.shape:
            ours, theirs = (x.reshape(-1).view(torch.uint8) for x in (expected, nudged))
            places = (ours != theirs).nonzero().flatten()
            self._others.append((places, theirs[places]))

    def forgive(self, got: torch.Tensor, wanted: torch.Tensor, first: int) -> None:
        """In a chunk's bytes from the element `first` on, puts the expected code for each of those."""
        for places, codes in self._others:
            start, end = torch.searchsorted(places, places.new_tensor([first, first + len(got)])).tolist()
            inside = (places[start:end] - first).to(got.device)
            inside = inside[got[inside] == codes[start:end].to(got.device)]
            got[inside] = wanted.view(torch.uint8)[inside]
