"""A burst is a run of a candidate's calls that the referee times from outside, by its own clock.

The referee starts its clock, and only then writes the calls' inputs into memory that both have mapped. The
candidate makes the calls and says where their outputs lie. The referee copies secret elements of those, and
stops its clock. So all the work lies in between, whatever the candidate has done to its own process.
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
    MAX_MESSAGE,
    Block,
    BlockAllocator,
    ForgeryError,
    borrow,
    distrusting,
    lend,
)

ALIGNMENT = 512  # bytes, as PyTorch's allocator has it
SIGNAL = b"."
MISPLACED = b"?"  # in place of the outputs' addresses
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
            return link.recv(MAX_MESSAGE, socket.MSG_DONTWAIT)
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
        for arguments in self._arguments():  # It may prepare something for each address.
            leaves = leaves_on_gpu(model(*arguments))
        self._strides = {name: leaf.stride() for name, leaf in leaves.items()}
        self._kinds = {name: (leaf.shape, leaf.dtype) for name, leaf in leaves.items()}
        del leaves
        torch.cuda.empty_cache()
        self._pool = allocator.pool()
        if not self._rehearse():
            self._copy_from_now_on()

    def play(self, link: socket.socket) -> None:
        arguments, blocks = self._arguments(), self._blocks()
        lend(link, blocks, {"strides": self._strides})
        link.recv(1)
        with self._allocating():
            link.send(SIGNAL)
            spin_for(link)
            outputs = self._run(arguments)
            addresses = self._addresses(outputs, blocks)
            torch.cuda.synchronize()
            link.send(addresses or MISPLACED)
        link.recv(1)  # The outputs must stay until they are read.
        self._misplaced += not addresses
        if self._misplaced == MAX_MISPLACED and not self._copies:
            self._copy_from_now_on()

    def _rehearse(self) -> bool:
        """Lets the pool grow. Returns whether the outputs lie in it."""
        arguments = self._arguments()
        with suppress(RuntimeError), self._allocating():  # Not all of PyTorch works within a pool.
            outputs = self._run(arguments)
            return len(self._blocks()) <= MAX_BLOCKS and bool(self._addresses(outputs, self._blocks()))
        return False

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
        """Of each call, with values that it knows."""
        block = self._input_block.tensor()
        for call in range(self._calls):
            self._slots.fill(block, call, self._inputs.tensors)
        torch.cuda.synchronize()
        return [self._inputs.arguments(self._slots.views(block, call)) for call in range(self._calls)]

    def _run(self, arguments: list[list[Any]]) -> list[Leaves]:
        if not self._copies:
            return [leaves_on_gpu(output) for output in [self._model(*each) for each in arguments]]
        for each, copies in zip(arguments, self._copies, strict=True):
            for name, leaf in leaves_on_gpu(self._model(*each)).items():
                copies[name].copy_(leaf)
        return self._copies

    def _addresses(self, outputs: list[Leaves], blocks: list[Block]) -> bytes:
        """Within the blocks, as they lie one after another; empty unless each has a place of its own."""
        found: dict[tuple[str, int], int] = {}
        for leaves in outputs:
            for name, leaf in leaves.items():
                address, start = leaf.data_ptr(), 0
                for block in blocks:
                    if 0 <= address - block.address < block.size and leaf.stride() == self._strides.get(name):
                        found[name, address] = start + address - block.address
                        break
                    start += block.size
        is_whole = len(found) == len(outputs) * len(self._strides)
        return numpy.array(list(found.values()), numpy.int64).tobytes() if is_whole else b""


def reveal(secret: torch.Tensor, memory: torch.Tensor) -> None:
    """By a kernel, since a copy engine would run beside the candidate's kernels."""
    torch.bitwise_or(secret.view(torch.int64), 0, out=memory[: len(secret)].view(torch.int64))
    torch.cuda.synchronize()


class Gather:
    """Copies some bytes of each output, wherever those begin."""

    def __init__(self, offsets: list[numpy.ndarray], memory: torch.Tensor) -> None:
        self._memory = memory
        self._latest = len(memory) - 1 - numpy.array([each.max() for each in offsets])
        self._offsets = torch.from_numpy(numpy.concatenate(offsets)).cuda()
        self._owners = torch.from_numpy(numpy.repeat(range(len(offsets)), list(map(len, offsets)))).cuda()
        self(bytes(8 * len(offsets)))  # Loads its kernels.

    def __call__(self, addresses: bytes) -> torch.Tensor:
        with distrusting():
            starts = numpy.frombuffer(addresses, numpy.int64).reshape(self._latest.shape).copy()
        if ((starts < 0) | (starts > self._latest)).any():
            raise ForgeryError("an output lies outside its memory")
        return self._memory[torch.from_numpy(starts).cuda()[self._owners] + self._offsets].cpu()


def overhead_ms(inputs: Inputs, calls: int, count: int) -> float:
    """What the referee's own work adds to a burst of so many calls."""
    secret, memory = torch.zeros(
        2, max(calls * Slots(inputs.tensors).size, 8), dtype=torch.uint8, device="cuda"
    )
    gather = Gather([numpy.zeros(4 * count, numpy.int64)] * calls, memory)
    times = []
    for _ in range(5):
        start = perf_counter()
        reveal(secret, memory)
        gather(bytes(8 * calls))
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

    def offsets(self, strides: list[int]) -> numpy.ndarray:
        """Of their bytes."""
        if len(strides) != len(self._shape) or not all(0 <= stride < 1 << 40 for stride in strides):
            raise ValueError("no tensor has these strides")
        indices = numpy.array(numpy.unravel_index(self._places, self._shape or (1,)))
        elements = numpy.array(strides or [0], numpy.int64) @ indices
        if elements.min() < 0 or elements.max() >= 1 << 40:
            raise ValueError("no tensor is this large")
        width = self._dtype.itemsize
        return (elements[:, None] * width + numpy.arange(width)).ravel()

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
        memory, message = borrow(link)
        checks = [check for each in self._checks for check in each]
        with distrusting():
            offsets = [check.offsets(message["strides"][check.name]) for check in checks]
        if len(memory) < len(self._secret):
            raise ForgeryError("there is no room for the inputs")
        gather = Gather(offsets, memory)
        reveal(torch.zeros_like(self._secret[:ALIGNMENT]), memory)  # Loads its kernel.
        with distrusting():
            link.send(SIGNAL)
            spin_for(link)
            start = perf_counter()
            reveal(self._secret, memory)
            link.send(SIGNAL)
            if (addresses := spin_for(link)) == MISPLACED:
                return None
        gathered = gather(addresses)
        ms = (perf_counter() - start) * 1e3
        parts = iter(gathered.split([check.size for check in checks]))
        calls = [
            {
                "expected": results,
                "actual": results
                | {"sample": {x.name: tensors.as_numbers(x.read(next(parts))) for x in each}},
            }
            for results, each in zip(self._results, self._checks, strict=True)
        ]
        return {"ms": ms, "calls": calls}
