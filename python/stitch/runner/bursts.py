"""A burst is a run of a candidate's calls that the referee times from outside, in lockstep with it.

The candidate rehearses the calls, and says where their outputs lie. For each call, the referee starts its
clock, and only then writes new inputs into memory that both have mapped. After the call it copies secret
elements of the outputs, and stops its clock. So all of a call's work lies in between, whatever the candidate
has done to its own process.
"""

import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from statistics import median
from typing import Any

import numpy
import torch

from stitch.runner import lockstep, tensors, timing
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
MAX_MISPLACED = 2  # bursts whose outputs were not where the rehearsal had them, before outputs are copied
LEAST_SAMPLE = 16  # elements of an output
IDLE_CALLS = 5

Leaves = dict[str, torch.Tensor]


def leaves_on_gpu(output: object) -> Leaves:
    leaves: Leaves = {}
    flatten(output, "output", leaves)
    return {name: leaf for name, leaf in leaves.items() if leaf.is_cuda and leaf.numel()}


def aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


class Slots:
    """Where a call's inputs lie in a block of bytes."""

    def __init__(self, inputs: list[torch.Tensor]) -> None:
        self.size = 0
        self._places = []
        for x in inputs:
            length = x.untyped_storage().nbytes()
            self._places.append((self.size, length, x.dtype, (x.storage_offset(), x.shape, x.stride())))
            self.size += aligned(length)
        self.size = max(self.size, ALIGNMENT)

    def fill(self, block: torch.Tensor, inputs: list[torch.Tensor]) -> None:
        for (start, length, _, _), x in zip(self._places, inputs, strict=True):
            block[start : start + length].copy_(tensors.whole(x.untyped_storage(), torch.uint8))

    def views(self, block: torch.Tensor) -> list[torch.Tensor]:
        storage = block.untyped_storage()
        return [
            block.new_empty(0, dtype=dtype).set_(storage[start : start + length], *layout)
            for start, length, dtype, layout in self._places
        ]


class Burst:
    """The candidate's side.

    Its outputs are allocated where the referee can read them. If they lie elsewhere, as in a buffer from its
    constructor, they are copied there.
    """

    def __init__(self, model: Callable[..., object], inputs: Inputs, calls: int, allocator: BlockAllocator):
        self._model, self._inputs, self._calls, self._allocator = model, inputs, calls, allocator
        self._slots = Slots(inputs.tensors)
        self._input_block = Block(self._slots.size)
        self._slots.fill(self._input_block.tensor(), inputs.tensors)
        self._streams = timing.AllStreams()
        self._copy_block: Block | None = None
        self._copies: Leaves = {}
        self._misplaced = 0
        leaves = leaves_on_gpu(model(*self._arguments()[0]))  # It may prepare something for this address.
        self._strides = {name: leaf.stride() for name, leaf in leaves.items()}
        self._kinds = {name: (leaf.shape, leaf.dtype) for name, leaf in leaves.items()}
        del leaves
        torch.cuda.empty_cache()
        self._pool = allocator.pool()
        is_shared = False
        with suppress(RuntimeError), self._allocating():  # Not all of PyTorch works within a pool.
            is_shared = all(self._call(each) for each in self._arguments()[:2])
        if not is_shared:
            self._copy_from_now_on()

    def play(self, link: socket.socket) -> None:
        arguments = self._arguments()
        with lockstep.received_flags(link) as flags, self._allocating():
            starts = [self._call(each) for each in self._arguments()]
            torch.cuda.synchronize()
            layout = {"strides": self._strides, "starts": starts, "copied": bool(self._copies)}
            lend(link, self._blocks(), layout)
            is_placed = lockstep.follow(
                flags, link, self._calls, lambda i: self._call(arguments[i]) == starts[i]
            )
        self._misplaced += not is_placed
        if self._misplaced == MAX_MISPLACED and not self._copies:
            self._copy_from_now_on()

    def _call(self, arguments: list[Any]) -> list[int]:
        """Where its outputs start in the blocks, as those lie one after another; nothing unless all do."""
        self._streams.hold_back()
        leaves = leaves_on_gpu(self._model(*arguments))
        self._streams.join()
        for name, copy in self._copies.items():
            leaves[name] = copy.copy_(leaves[name])
        starts = []
        for name, leaf in leaves.items():
            address, start = leaf.data_ptr(), 0
            for block in self._blocks():
                if 0 <= address - block.address < block.size and leaf.stride() == self._strides.get(name):
                    starts.append(start + address - block.address)
                start += block.size
        return starts if len(starts) == len(self._strides) else []

    def _copy_from_now_on(self) -> None:
        del self._pool
        sizes = {name: shape.numel() * dtype.itemsize for name, (shape, dtype) in self._kinds.items()}
        self._copy_block = Block(sum(map(aligned, sizes.values())))
        rest = self._copy_block.tensor()
        for name, (shape, dtype) in self._kinds.items():
            self._copies[name] = rest[: sizes[name]].view(dtype).view(shape)
            rest = rest[aligned(sizes[name]) :]
        self._strides = {name: copy.stride() for name, copy in self._copies.items()}

    def _allocating(self) -> AbstractContextManager[None]:
        return nullcontext() if self._copies else torch.cuda.use_mem_pool(self._pool)

    def _blocks(self) -> list[Block]:
        others = [self._copy_block] if self._copy_block else self._allocator.blocks.values()
        return [self._input_block, *others][:MAX_BLOCKS]

    def _arguments(self) -> list[list[Any]]:
        """Of each call. They are views of their own, since a model may reshape its inputs in place."""
        block = self._input_block.tensor()
        return [self._inputs.arguments(self._slots.views(block)) for _ in range(self._calls)]


class Steps:
    """The referee's work around each call."""

    def __init__(self, secrets: list[torch.Tensor], memory: torch.Tensor, places: list[torch.Tensor]) -> None:
        self._secrets, self._memory, self._places = secrets, memory, places
        self.samples = [torch.empty_like(each, dtype=torch.uint8) for each in places]
        self._write(torch.zeros(ALIGNMENT, dtype=torch.uint8, device="cuda"))  # Loads the kernels.
        self.gather(0)
        torch.cuda.synchronize()

    def reveal(self, call: int) -> None:
        self._write(self._secrets[call])

    def gather(self, call: int) -> None:
        torch.take(self._memory, self._places[call], out=self.samples[call])

    def _write(self, values: torch.Tensor) -> None:
        # By a kernel, since a copy engine would run beside the candidate's kernels.
        torch.bitwise_or(values.view(torch.int64), 0, out=self._memory[: len(values)].view(torch.int64))
        timing.flush_cache()


def overhead_ms(inputs: Inputs, count: int) -> float:
    """What the referee's own work adds to a call of a burst."""
    slots = Slots(inputs.tensors)
    secret, memory = torch.zeros(2, slots.size, dtype=torch.uint8, device="cuda")
    slots.fill(secret, inputs.tensors)
    steps = Steps(
        [secret] * IDLE_CALLS, memory, [torch.randint(slots.size, (4 * count,), device="cuda")] * IDLE_CALLS
    )
    with lockstep.new_flags(None) as flags:
        return median(lockstep.lead(flags, None, IDLE_CALLS, steps.reveal, steps.gather))


class Check:
    """The secret elements of one output."""

    def __init__(self, name: str, leaf: torch.Tensor, count: int, random: numpy.random.Generator) -> None:
        self.name, self.dtype, self._shape = name, leaf.dtype, tuple(leaf.shape)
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
        width = self.dtype.itemsize
        return numpy.ravel(int(start) + elements[:, None] * width + numpy.arange(width))


def offsets_of(checks: list[Check], starts: list[int], strides: dict[str, list[int]]) -> numpy.ndarray:
    return numpy.concatenate(
        [x.offsets(start, strides[x.name]) for x, start in zip(checks, starts, strict=True)]
    )


def read(checks: list[Check], sample: torch.Tensor) -> Message:
    parts = sample.cpu().split([check.size for check in checks])
    return {
        x.name: tensors.as_numbers(part.clone().view(x.dtype)) for x, part in zip(checks, parts, strict=True)
    }


class BurstClock:
    """The referee's side. Add each call, and then time them."""

    def __init__(self) -> None:
        self._secrets: list[torch.Tensor] = []
        self._checks: list[list[Check]] = []
        self._results: list[Message] = []

    def add(self, inputs: Inputs, forward: Callable[[], object], sample: Message) -> None:
        slots = Slots(inputs.tensors)
        self._secrets.append(torch.empty(slots.size, dtype=torch.uint8, device="cuda"))
        slots.fill(self._secrets[-1], inputs.tensors)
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
        """A call's milliseconds, and the expected and actual results; None if those were misplaced."""
        with lockstep.new_flags(link) as flags:
            memory, layout = borrow(link)
            with distrusting():
                if not all(layout["starts"]):
                    return None
                calls = zip(self._checks, layout["starts"], strict=True)
                offsets = [offsets_of(checks, starts, layout["strides"]) for checks, starts in calls]
            end = max(len(self._secrets[0]), *(int(each.max()) + 1 for each in offsets))
            if end > len(memory) or any(each.min() < 0 for each in offsets):
                raise ForgeryError("its tensors lie outside its memory")
            steps = Steps(self._secrets, memory, [torch.from_numpy(each).cuda() for each in offsets])
            times = lockstep.lead(flags, link, len(offsets), steps.reveal, steps.gather)
        if not times:
            return None
        results = [
            {"expected": expected, "actual": expected | {"sample": read(checks, sample)}}
            for expected, checks, sample in zip(self._results, self._checks, steps.samples, strict=True)
        ]
        return {"ms": median(times), "copied": layout.get("copied") is True, "calls": results}
