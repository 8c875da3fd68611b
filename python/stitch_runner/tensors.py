"""Tensors cross between processes as raw bytes in a memory file, beside a description in JSON."""

import base64
import io
import math
import mmap
import pickle
from collections.abc import Iterator
from typing import Any

import torch

from stitch_runner.channel import Message

ALIGNMENT = 64  # bytes
CHUNK = 1 << 20  # elements; temporaries of this size stay in the processor's cache


def describe(name: str, tensor: torch.Tensor) -> Message:
    return {
        "name": name,
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "shape": list(tensor.shape),
        "device": tensor.device.type,
        "bytes": math.ceil(tensor.numel() * tensor.element_size() / ALIGNMENT) * ALIGNMENT,
    }


def mapped(file: int, layouts: list[Message], *, write: bool = False) -> list[torch.Tensor]:
    """Views of the tensors that lie one after another in a file."""
    flags = mmap.MAP_SHARED | mmap.MAP_POPULATE if write else mmap.MAP_PRIVATE
    rest = torch.frombuffer(mmap.mmap(file, 0, flags), dtype=torch.uint8)
    views = []
    for layout in layouts:
        elements = rest.view(getattr(torch, layout["dtype"]))
        views.append(elements[: math.prod(layout["shape"])].view(layout["shape"]))
        rest = rest[layout["bytes"] :]
    return views


def store(file: int, tensors: list[torch.Tensor]) -> None:
    views = mapped(file, [describe("", tensor) for tensor in tensors], write=True)
    for view, tensor in zip(views, tensors, strict=True):
        view.copy_(tensor.detach())


def chunks(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    flat = tensor.reshape(-1)
    return (flat[start : start + CHUNK] for start in range(0, len(flat), CHUNK))


def same_bytes(tensor: torch.Tensor, stored: torch.Tensor) -> bool:
    if tensor.shape != stored.shape or tensor.dtype != stored.dtype:
        return False
    # As integers, so that NaN equals itself.
    bits = {1: torch.int8, 2: torch.int16, 4: torch.int32}.get(tensor.element_size(), torch.int64)
    return all(
        torch.equal(ours.view(bits), theirs.view(bits).to(ours.device))
        for ours, theirs in zip(chunks(tensor.detach().contiguous()), chunks(stored), strict=True)
    )


def flatten(value: object, name: str, leaves: dict[str, torch.Tensor]) -> str:
    """Adds an output's tensors and numbers to `leaves`. Returns its structure, as "(Tensor, [int])"."""
    if isinstance(value, torch.Tensor) and type(value) in (torch.Tensor, torch.nn.Parameter):
        leaves[name] = value
        return "Tensor"
    if isinstance(value, tuple | list):
        parts = ", ".join(flatten(part, f"{name}[{index}]", leaves) for index, part in enumerate(value))
        return f"({parts})" if isinstance(value, tuple) else f"[{parts}]"
    if isinstance(value, dict):
        keys = sorted(value, key=repr)
        parts = ", ".join(f"{key!r}: {flatten(value[key], f'{name}[{key!r}]', leaves)}" for key in keys)
        return f"{{{parts}}}"
    if isinstance(value, int | float):
        leaves[name] = torch.tensor(value)
    return type(value).__name__


def pack_inputs(inputs: list[Any]) -> tuple[Message, list[torch.Tensor]]:
    """Splits inputs into their tensors and a pickle of the rest, which only goes toward the candidate."""
    tensors: dict[int, torch.Tensor] = {}

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            if not isinstance(value, torch.Tensor):
                return None
            tensors[id(value)] = value
            return list(tensors).index(id(value))

    rest = io.BytesIO()
    Pickler(rest).dump(inputs)
    positions = {id(value): index for index, value in enumerate(inputs)}
    layouts = [
        describe(f"input {positions[key]}" if key in positions else f"nested input {index}", tensor)
        | {"strides": torch.empty_like(tensor, device="meta").stride()}
        for index, (key, tensor) in enumerate(tensors.items())
    ]
    found = list(tensors.values())
    tensors.clear()  # The class above keeps the dictionary until the next collection.
    return {"tensors": layouts, "rest": base64.b64encode(rest.getvalue()).decode()}, found


def unpack_inputs(packed: Message, tensors: list[torch.Tensor]) -> list[Any]:
    class Unpickler(pickle.Unpickler):
        tensors: list[torch.Tensor]

        def persistent_load(self, index: int) -> torch.Tensor:
            return self.tensors[index]

    unpickler = Unpickler(io.BytesIO(base64.b64decode(packed["rest"])))
    unpickler.tensors = tensors
    return list(unpickler.load())
