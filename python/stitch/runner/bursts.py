"""A burst is a run of a candidate's calls that the referee times from outside, by its own clock.

The candidate rehearses the calls, and says where their outputs lie. The referee starts its clock, and only
then writes new inputs into memory that both have mapped. Once the candidate says that it is done, the referee
copies secret elements of the outputs, and stops its clock. So all the work lies in between, whatever the
candidate has done to its own process.
"""

import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from time import perf_counter
from typing import Any

import numpy
import torch

from stitch.runner import tensors
from stitch.runner.channel import Message
from stitch.runner.inputs import Inputs
from stitch.runner.outputs import flatten
from stitch.runner.shared_memory import (
    MAX_BLOCKS,
    Block,
    BlockAllocator,
    ForgeryError,
    borrow,
    distrusting,
    lend,
)

ALIGNMENT = 512  # bytes, as PyTorch's allocator has it
SIGNAL = b"."
MISPLACED = b"?"  # The outputs are not where they were in the rehearsal.
MAX_MISPLACED = 2  # bursts, before outputs are copied
LEAST_SAMPLE = 16  # elements of an output

Leaves = dict[str, torch.Tensor]


def leaves_on_gpu(output: object) -> Leaves:
    leaves: Leaves = {}
    flatten(output, "output", leaves)
    return {name: leaf for name, leaf in leaves.items() if leaf.is_cuda and leaf.numel()}


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


def spin_for(link: socket.socket) -> bytes:
    """The next message, without the time that waking up takes; empty once the worker has cut the link."""
    while True:
        try:
            return link.recv(1, socket.MSG_DONTWAIT)
        except BlockingIOError:
            continue


class Slots:
    """Where each call's inputs lie in a block of bytes."""

    def __init__(self, inputs: list[torch.Tensor]) -> None:
        self.size = 0  # of one call's
        self._places = []
        for x in inputs:
            length = x.untyped_storage().nbytes()
            self._places.append((self.size, length, x.dtype, (x.storage_offset(), x.shape, x.stride())))
            self.size += aligned(length)

    def fill(self, block: torch.Tensor, call: int, inputs: list[torch.Tensor]) -> None:
        for (start, length, _, _), x in zip(self._places, inputs, strict=True):
            block[call * self.size + start :][:length].copy_(tensors.whole(x.untyped_storage(), torch.uint8))

    def views(self, block: torch.Tensor, call: int) -> list[torch.Tensor]:
        storage, first = block.untyped_storage(), call * self.size
        return [
            block.new_empty(0, dtype=dtype).set_(storage[first + start : first + start + length], *layout)
            for start, length, dtype, layout in self._places
        ]


class Burst:
    """The candidate's side.

    Its outputs are allocated where the referee can read them. If they lie elsewhere, as in a buffer that each
    call uses again, they are copied there.
    """

    def __init__(self, model: Callable[..., object], inputs: Inputs, calls: int, allocator: BlockAllocator):
        self._model, self._inputs, self._calls, self._allocator = model, inputs, calls, allocator
        self._slots = Slots(inputs.tensors)
        self._input_block = Block(calls * self._slots.size)
        self._copy_block: Block | None = None
        self._copies: list[Leaves] = []
        self._misplaced = 0
        for call in range(calls):
            self._slots.fill(self._input_block.tensor(), call, inputs.tensors)
        for arguments in self._arguments():  # It may prepare something for each address.
            leaves = leaves_on_gpu(model(*arguments))
        self._strides = {name: leaf.stride() for name, leaf in leaves.items()}
        self._kinds = {name: (leaf.shape, leaf.dtype) for name, leaf in leaves.items()}
        del leaves
        torch.cuda.empty_cache()
        self._pool = allocator.pool()
        is_shared = False
        with suppress(RuntimeError), self._allocating():  # Not all of PyTorch works within a pool.
            is_shared = bool(self._starts(self._run(self._arguments())))
        if not is_shared:
            self._copy_from_now_on()

    def play(self, link: socket.socket) -> None:
        rehearsal, arguments = self._arguments(), self._arguments()
        link.recv(1)
        with self._allocating():
            starts = self._starts(self._run(rehearsal))
            lend(link, self._blocks()[:MAX_BLOCKS], {"strides": self._strides, "starts": starts})
            has_begun = bool(spin_for(link))
            outputs = self._run(arguments) if has_begun else []
        is_placed = has_begun and self._report(link, outputs, starts)
        self._misplaced += not is_placed
        if self._misplaced == MAX_MISPLACED and not self._copies:
            self._copy_from_now_on()

    def _report(self, link: socket.socket, outputs: list[object], starts: list[int]) -> bool:
        link.send(SIGNAL)
        is_placed = self._starts(outputs) == starts
        link.send(SIGNAL if is_placed else MISPLACED)
        link.recv(1)  # The outputs must stay until they are read.
        return is_placed

    def _copy_from_now_on(self) -> None:
        del self._pool
        sizes = {name: shape.numel() * dtype.itemsize for name, (shape, dtype) in self._kinds.items()}
        self._copy_block = Block(self._calls * sum(map(aligned, sizes.values())))
        rest = self._copy_block.tensor()
        for _ in range(self._calls):
            self._copies.append({})
            for name, (shape, dtype) in self._kinds.items():
                self._copies[-1][name] = rest[: sizes[name]].view(dtype).view(shape)
                rest = rest[aligned(sizes[name]) :]
        self._strides = {name: copy.stride() for name, copy in self._copies[0].items()}

    def _allocating(self) -> AbstractContextManager[None]:
        return nullcontext() if self._copies else torch.cuda.use_mem_pool(self._pool)

    def _blocks(self) -> list[Block]:
        others = [self._copy_block] if self._copy_block else self._allocator.blocks.values()
        return [self._input_block, *others]

    def _arguments(self) -> list[list[Any]]:
        block = self._input_block.tensor()
        return [self._inputs.arguments(self._slots.views(block, call)) for call in range(self._calls)]

    def _run(self, arguments: list[list[Any]]) -> list[object]:
        """Returns each call's output, once the GPU is done."""
        outputs = [] if self._copies else [self._model(*each) for each in arguments]
        for each, copies in zip(arguments, self._copies, strict=False):
            for name, leaf in leaves_on_gpu(self._model(*each)).items():
                copies[name].copy_(leaf)
        torch.cuda.synchronize()
        return outputs

    def _starts(self, outputs: list[object]) -> list[int]:
        """Of their tensors in the blocks, as those lie one after another; none unless each has its own."""
        found: dict[tuple[str, int], int] = {}
        blocks = self._blocks()[:MAX_BLOCKS]
        for leaves in self._copies or map(leaves_on_gpu, outputs):
            for name, leaf in leaves.items():
                address, start = leaf.data_ptr(), 0
                for block in blocks:
                    if 0 <= address - block.address < block.size and leaf.stride() == self._strides.get(name):
                        found[name, address] = start + address - block.address
                        break
                    start += block.size
        return list(found.values()) if len(found) == self._calls * len(self._strides) else []


def reveal(secret: torch.Tensor, memory: torch.Tensor) -> None:
    """By a kernel, since a copy engine would run beside the candidate's kernels."""
    torch.bitwise_or(secret.view(torch.int64), 0, out=memory[: len(secret)].view(torch.int64))
    torch.cuda.synchronize()


def gather(memory: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    gathered = memory.take(places)
    torch.cuda.synchronize()
    return gathered


def overhead_ms(inputs: Inputs, calls: int, count: int) -> float:
    """What the referee's own work adds to a burst of so many calls."""
    size = calls * Slots(inputs.tensors).size
    secret, memory = torch.zeros(2, max(size, ALIGNMENT), dtype=torch.uint8, device="cuda")
    places = torch.zeros(4 * count * calls, dtype=torch.int64, device="cuda")
    times = []
    for _ in range(5):
        start = perf_counter()
        reveal(secret, memory)
        gather(memory, places)
        times.append((perf_counter() - start) * 1e3)
    return min(times)


class Check:
    """The secret elements of one output."""

    def __init__(self, name: str, leaf: torch.Tensor, count: int, random: numpy.random.Generator) -> None:
        self.name, self._dtype, self._shape = name, leaf.dtype, tuple(leaf.shape)
        self._places = numpy.arange(min(count, leaf.numel()))
        if leaf.numel() > count:
            self._places = random.integers(leaf.numel(), size=count)
            if leaf.is_floating_point():  # Chance alone would miss the few elements of a sparse output.
                self._places[0] = int(tensors.bits(leaf).argmax())
        self.expected = tensors.take(leaf, torch.from_numpy(self._places).cuda()).cpu()
        self.size = len(self._places) * leaf.element_size()

    def offsets(self, start: int, strides: list[int]) -> numpy.ndarray:
        """Of their bytes, in an output that lies so."""
        indices = numpy.array(numpy.unravel_index(self._places, self._shape or (1,)))
        elements = numpy.array(strides or [0], numpy.int64).reshape(len(indices)) @ indices
        width = self._dtype.itemsize
        return (int(start) + elements[:, None] * width + numpy.arange(width)).ravel()

    def read(self, memory: torch.Tensor) -> torch.Tensor:
        return memory.clone().view(self._dtype)


class BurstClock:
    """The referee's side. Add each call, and then time them."""

    def __init__(self, inputs: Inputs, calls: int) -> None:
        self._slots = Slots(inputs.tensors)
        self._secret = torch.empty(calls * self._slots.size, dtype=torch.uint8, device="cuda")
        self._checks: list[list[Check]] = []
        self._results: list[Message] = []

    def add(self, inputs: Inputs, forward: Callable[[], object], sample: Message) -> None:
        self._slots.fill(self._secret, len(self._checks), inputs.tensors)
        leaves = leaves_on_gpu(forward())
        random = numpy.random.default_rng(sample["seed"])
        count = max(sample["count"] // len(leaves), LEAST_SAMPLE)
        self._checks.append([Check(name, leaf, count, random) for name, leaf in leaves.items()])
        self._results.append(
            {
                "structure": "",
                "outputs": [tensors.describe(*item) for item in leaves.items()],
                "norms": tensors.norms(leaves),
                "sample": {check.name: tensors.as_numbers(check.expected) for check in self._checks[-1]},
            }
        )

    def time(self, link: socket.socket) -> Message | None:
        """The milliseconds, and each call's expected and actual results; None if those were misplaced."""
        with distrusting():
            link.send(SIGNAL)
        memory, message = borrow(link)
        checks = [check for each in self._checks for check in each]
        with distrusting():
            if not message["starts"]:
                return None
            starts = zip(checks, message["starts"], strict=True)
            offsets = numpy.concatenate([x.offsets(start, message["strides"][x.name]) for x, start in starts])
        if offsets.min() < 0 or max(offsets.max() + 1, len(self._secret)) > len(memory):
            raise ForgeryError("its tensors lie outside its memory")
        places = torch.from_numpy(offsets).cuda()
        reveal(torch.zeros_like(self._secret[:ALIGNMENT]), memory)  # The first of each is slow.
        gather(memory, places)
        with distrusting():
            start = perf_counter()
            reveal(self._secret, memory)
            link.send(SIGNAL)
            spin_for(link)
            gathered = gather(memory, places)
            ms = (perf_counter() - start) * 1e3
            if spin_for(link) != SIGNAL:
                return None
        parts = iter(gathered.cpu().split([check.size for check in checks]))
        calls = [
            {
                "expected": results,
                "actual": results
                | {"sample": {x.name: tensors.as_numbers(x.read(next(parts))) for x in each}},
            }
            for results, each in zip(self._results, self._checks, strict=True)
        ]
        return {"ms": ms, "calls": calls}
