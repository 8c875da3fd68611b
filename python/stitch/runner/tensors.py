"""Tensors cross between processes as raw bytes in a memory file, beside a description in JSON."""

import base64
import io
import math
import mmap
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeGuard, TypeVar

import numpy
import torch

from stitch.runner.channel import Message

ALIGNMENT = 64  # bytes
CHUNK = 1 << 18  # elements; temporaries of this size stay in the processor's cache
GPU_CHUNK = 1 << 24
STAGE = 8 << 20  # bytes
THREADS = 8
SPREAD = 2048  # elements
LARGEST = 1e300  # stands for infinity
# Most of PyTorch's operators refuse the unsigned types.
SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}

Fingerprint = tuple[int, bytes]
Result = TypeVar("Result")


class Part(NamedTuple):
    tensor: int  # its number
    first: int  # of its elements
    offset: int  # bytes into the window
    values: torch.Tensor


def describe(name: str, tensor: torch.Tensor) -> Message:
    return {
        "name": name,
        "dtype": str(tensor.dtype).removeprefix("torch."),
        "shape": list(tensor.shape),
        "device": tensor.device.type,
        "bytes": math.ceil(tensor.numel() * tensor.element_size() / ALIGNMENT) * ALIGNMENT,
    }


def in_threads(count: int, work: Callable[[range], Result]) -> list[Result]:
    """Shares the numbers below `count` out, in order.

    PyTorch's own threads wait for each other after every operator, which takes a hundred times as long as
    the work while builds fill the cores.
    """
    if count < 2 * THREADS:
        return [work(range(count))]
    shares = [range(count * i // THREADS, count * (i + 1) // THREADS) for i in range(THREADS)]
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, shares))


def transfer(target: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    """A copy. Between host and GPU, threads share a large one's page faults, which take most of its time."""
    if target.device == source.device or target.nbytes < 2 * THREADS * STAGE or not target.is_contiguous():
        return target.copy_(source)
    size = STAGE // source.element_size()
    targets, sources = target.view(-1).split(size), source.reshape(-1).split(size)
    torch.cuda.synchronize()  # The threads are on the default stream, and this one may not be.

    def copy(numbers: range) -> None:
        stage = torch.empty(size, dtype=source.dtype, device="cpu", pin_memory=True)
        for i in numbers:
            targets[i].copy_(stage[: len(sources[i])].copy_(sources[i]))

    in_threads(len(targets), copy)
    return target


def host_copy(tensor: torch.Tensor) -> torch.Tensor:
    return transfer(torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu"), tensor.detach())


def parts(tensors: list[torch.Tensor], start: int, size: int) -> Iterator[Part]:
    """What `size` bytes from `start` on would hold of tensors that lie one after another."""
    for number, tensor in enumerate(tensors):
        first, end = max(start, 0), min(start + size, tensor.nbytes)
        if first < end:
            width = tensor.element_size()
            values = tensor.detach().reshape(-1)[first // width : end // width]
            yield Part(number, first // width, first - start, values)
        start -= describe("", tensor)["bytes"]


def mapped(file: int, layouts: list[Message], flags: int = mmap.MAP_PRIVATE) -> list[torch.Tensor]:
    """Views of the tensors that lie one after another in a file."""
    rest = torch.frombuffer(mmap.mmap(file, 0, flags), dtype=torch.uint8)
    views = []
    for layout in layouts:
        elements = rest.view(getattr(torch, layout["dtype"]))
        views.append(elements[: math.prod(layout["shape"])].view(layout["shape"]))
        rest = rest[layout["bytes"] :]
    return views


def store(file: int, tensors: list[torch.Tensor]) -> None:
    populate = 0 if any(tensor.is_cuda for tensor in tensors) else mmap.MAP_POPULATE
    views = mapped(file, [describe("", tensor) for tensor in tensors], mmap.MAP_SHARED | populate)
    for view, tensor in zip(views, tensors, strict=True):
        transfer(view, tensor.detach())


def chunks(tensor: torch.Tensor) -> Iterator[torch.Tensor]:
    flat, size = tensor.reshape(-1), GPU_CHUNK if tensor.is_cuda else CHUNK
    return (flat[start : start + size] for start in range(0, len(flat), size))


def is_plain(value: Any) -> TypeGuard[torch.Tensor]:
    return type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided


def among(value: object) -> list[torch.Tensor]:
    """The ordinary dense tensors in nested lists, tuples and dictionaries."""
    if isinstance(value, dict):
        return among(list(value.values()))
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in among(part)]
    return [value] if is_plain(value) else []


def is_float8(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and tensor.element_size() == 1


def bits(tensor: torch.Tensor) -> torch.Tensor:
    """In a type that PyTorch's operators take."""
    if tensor.dtype in SIGNED:
        return tensor.view(SIGNED[tensor.dtype])
    return tensor.view(torch.uint8) if is_float8(tensor) else tensor


def take(tensor: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    """PyTorch has hardly any operator for float8, so such elements come as float32."""
    taken = bits(tensor.detach()).take(places).view(tensor.dtype)
    return taken.float() if is_float8(tensor) else taken


def spread(tensor: torch.Tensor) -> torch.Tensor:
    """Some thousand elements from all over it, always the same ones."""
    step = tensor.numel() // SPREAD | 1  # Odd, so as not to meet one column only.
    return take(tensor, torch.arange(0, tensor.numel(), step, device=tensor.device))


def sample(leaves: dict[str, torch.Tensor], fractions: torch.Tensor) -> dict[str, list[float | None]]:
    """The elements at these fractions of each tensor's length."""
    fractions = fractions[: max(len(fractions) // max(len(leaves), 1), 16)]
    taken = {
        name: take(leaf, (fractions * leaf.numel()).long().to(leaf.device))
        if leaf.numel() > len(fractions)
        else leaf.detach().flatten().clone()
        for name, leaf in leaves.items()
    }
    return {name: as_numbers(values) for name, values in taken.items()}


def as_numbers(values: torch.Tensor) -> list[float | None]:
    """As JSON can hold them: NaN is None."""
    real = (values.abs() if values.is_complex() else values).cpu().double()
    return [None if math.isnan(x) else x for x in real.clamp(-LARGEST, LARGEST).tolist()]


def norms(leaves: dict[str, torch.Tensor]) -> dict[str, float]:
    lengths = {
        name: float(torch.linalg.vector_norm(x, dtype=torch.promote_types(x.dtype, torch.float32)))
        for name, leaf in leaves.items()
        if (x := leaf.detach().float() if is_float8(leaf) else leaf.detach()).is_floating_point()
    }
    return {name: length for name, length in lengths.items() if math.isfinite(length)}


def whole(storage: torch.UntypedStorage, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage)


def fingerprint(storage: torch.UntypedStorage) -> Fingerprint:
    """The sum of the memory's words, and some of them, which tell their order."""
    words = whole(storage, torch.int64)
    rest = whole(storage, torch.uint8)[8 * len(words) :]
    return int(words.sum()), bytes(torch.cat([spread(words), rest]).cpu().numpy())


def changed_share(before: Fingerprint, after: Fingerprint) -> float:
    first, second = (numpy.frombuffer(words, numpy.int64) for _, words in (before, after))
    return float((first != second).mean()) if len(first) == len(second) > 0 else 1


def view_of(tensor: torch.Tensor) -> Message | None:
    """Of a tensor that has gaps or is broadcast. None for a dense one, and for other overlaps."""
    if tensor.layout != torch.strided or tensor.numel() == 0:
        return None
    extent = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if 0 < stride < extent and size > 1:
            return None
        extent += stride * (size - 1)
    if extent == tensor.numel() and 0 not in tensor.stride():
        return None
    # Its offset matters only as far as it decides which loads are aligned.
    offset = tensor.storage_offset() % (256 // tensor.element_size())
    return {"strides": tensor.stride(), "offset": offset, "length": offset + extent}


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
        | {"strides": torch.empty_like(tensor, device="meta").stride(), "view": view_of(tensor)}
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
