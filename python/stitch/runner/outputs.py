"""Finds all that an output holds, within containers and objects too."""

import numpy
import torch

MAX_DEPTH = 12  # An object may refer to itself.
PLAIN_TYPES = {bool: torch.bool, int: torch.int64, float: torch.float32}

Number = int | float | complex


def fields_of(value: object) -> dict[str, object]:
    """What an object stores. A property is not read, since it could compute after the clock has stopped."""
    if isinstance(value, torch.Tensor | torch.nn.Module) or callable(value):
        return {}
    slots = [name for kind in type(value).__mro__ for name in getattr(kind, "__slots__", ())]
    stored = {name: getattr(value, name) for name in slots if name[:2] != "__" and hasattr(value, name)}
    return {
        name: part for name, part in (stored | getattr(value, "__dict__", {})).items() if name[:2] != "__"
    }


def flatten(
    value: object,
    name: str,
    leaves: dict[str, torch.Tensor],
    numbers: dict[str, Number] | None = None,
    depth: int = 0,
) -> str:
    """Adds an output's tensors and numbers to `leaves`. Returns its structure, as "(Tensor, [int])".

    Given `numbers`, the plain ones go there instead, as they are.
    """

    def inner(part: object, way: str) -> str:
        return flatten(part, name + way, leaves, numbers, depth + 1)

    kind = type(value).__name__
    if isinstance(value, torch.Tensor) and type(value) in (torch.Tensor, torch.nn.Parameter):
        leaves[name] = value
        return "Tensor"
    if isinstance(value, int | float | complex):
        if numbers is not None and type(value) in PLAIN_TYPES:
            numbers[name] = value
        else:
            leaves[name] = torch.tensor(value, dtype=PLAIN_TYPES.get(type(value)), device="cpu")
    elif isinstance(value, numpy.ndarray | numpy.generic) and value.dtype.kind in "biufc":
        leaves[name] = torch.from_numpy(numpy.array(value))
    elif isinstance(value, str):
        return repr(value)
    elif depth > MAX_DEPTH:
        return kind
    elif isinstance(value, tuple | list):
        parts = ", ".join(inner(part, f"[{index}]") for index, part in enumerate(value))
        return f"({parts})" if isinstance(value, tuple) else f"[{parts}]"
    elif isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{key!r}: {inner(value[key], f'[{key!r}]')}" for key in sorted(value, key=repr))
            + "}"
        )
    elif fields := fields_of(value):
        return (
            f"{kind}(" + ", ".join(f"{key}={inner(fields[key], f'.{key}')}" for key in sorted(fields)) + ")"
        )
    return kind


def tensors_in(value: object) -> list[torch.Tensor]:
    leaves: dict[str, torch.Tensor] = {}
    flatten(value, "", leaves)
    return list(leaves.values())
