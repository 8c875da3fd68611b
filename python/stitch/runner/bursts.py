"""A burst is a run of a candidate's calls that the referee times from outside, in lockstep with it.

For each call, the referee starts its clock, and only then writes new inputs into memory that both have
mapped. After the call it copies secret elements of the outputs, and stops its clock. So all of a call's work
lies in between, whatever the candidate has done to its own process. This is the candidate's side.
"""

import socket
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

import numpy
import torch

from stitch.runner import lockstep, tensors, timing
from stitch.runner.inputs import Inputs
from stitch.runner.outputs import flatten
from stitch.runner.shared_memory import GRANULE, MAX_BLOCKS, Block, BlockAllocator, lend

ALIGNMENT = 512  # bytes, as PyTorch's allocator has it
MAX_MISPLACED = 2  # bursts whose outputs were not where the rehearsal had them, before outputs are copied
MOST_HOST_BYTES = 64 << 10  # as in check/bursts.cpp

Leaves = dict[str, torch.Tensor]


def leaves_on_gpu(output: object, waits: bool) -> Leaves:
    """Those that a burst checks.

    If a call `waits` for the GPU to make its output, the small ones on the host are copied there.
    """
    leaves: Leaves = {}
    flatten(output, "output", leaves)
    return {
        name: leaf if leaf.is_cuda else leaf.cuda(non_blocking=True)
        for name, leaf in leaves.items()
        if leaf.numel() and (leaf.is_cuda or (waits and leaf.nbytes <= MOST_HOST_BYTES))
    }


def start_in(blocks: list[Block], leaf: torch.Tensor) -> int | None:
    """In bytes, as the blocks lie one after another."""
    address, start = leaf.data_ptr(), 0
    for block in blocks:
        if 0 <= address - block.address < block.size:
            return start + address - block.address
        start += block.size
    return None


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


class Player:
    """Calls a model on inputs that the referee can write."""

    def __init__(
        self, model: Callable[..., object], inputs: Inputs, calls: int, allocator: BlockAllocator, waits: bool
    ):
        self._model, self._inputs, self._calls, self._allocator = model, inputs, calls, allocator
        self._waits = waits
        self._slots = Slots(inputs.tensors)
        self._input_block = Block(self._slots.size)
        self._slots.fill(self._input_block.tensor(), inputs.tensors)
        self._streams = timing.AllStreams()
        # It may prepare something for this address.
        self._note(leaves_on_gpu(model(*self._arguments()[0]), waits))
        torch.cuda.empty_cache()
        self._pool = allocator.pool()

    def _note(self, leaves: Leaves) -> None:
        self._strides = {name: leaf.stride() for name, leaf in leaves.items()}
        self._kinds = {name: (leaf.shape, leaf.dtype) for name, leaf in leaves.items()}
        self._sizes = {name: leaf.nbytes for name, leaf in leaves.items()}

    def _forward(self, arguments: list[Any]) -> Leaves:
        self._streams.hold_back()
        output = self._model(*arguments)
        self._streams.join()
        return leaves_on_gpu(output, self._waits)

    def _blocks(self) -> list[Block]:
        return [self._input_block, *self._allocator.blocks.values()][:MAX_BLOCKS]

    def _arguments(self) -> list[list[Any]]:
        """Of each call. They are views of their own, since a model may reshape its inputs in place."""
        block = self._input_block.tensor()
        return [self._inputs.arguments(self._slots.views(block)) for _ in range(self._calls)]


class Burst(Player):
    """It rehearses the calls, and says beforehand where their outputs will lie.

    They are allocated where the referee can read them. If they lie elsewhere, as in a buffer from the
    constructor, they are copied there.
    """

    def __init__(
        self, model: Callable[..., object], inputs: Inputs, calls: int, allocator: BlockAllocator, waits: bool
    ):
        super().__init__(model, inputs, calls, allocator, waits)
        self._copy_block: Block | None = None
        self._copies: Leaves = {}
        self._misplaced = 0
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

    def _call(self, arguments: list[Any]) -> list[int | None]:
        """Where its outputs start in the blocks; nothing unless all lie there as they did at first."""
        leaves = self._forward(arguments)
        for name, copy in self._copies.items():
            leaves[name] = copy.copy_(leaves[name])
        starts = [start_in(self._blocks(), leaf) for leaf in leaves.values()]
        strides = {name: leaf.stride() for name, leaf in leaves.items()}
        return starts if None not in starts and strides == self._strides else []

    def _copy_from_now_on(self) -> None:
        del self._pool
        self._copy_block = Block(sum(map(aligned, self._sizes.values())))
        rest = self._copy_block.tensor()
        for name, (shape, dtype) in self._kinds.items():
            self._copies[name] = rest[: self._sizes[name]].view(dtype).view(shape)
            rest = rest[aligned(self._sizes[name]) :]
        self._strides = {name: copy.stride() for name, copy in self._copies.items()}

    def _allocating(self) -> AbstractContextManager[None]:
        return nullcontext() if self._copies else torch.cuda.use_mem_pool(self._pool)

    def _blocks(self) -> list[Block]:
        return [self._input_block, self._copy_block] if self._copy_block else super()._blocks()


class VaryingBurst(Player):
    """For outputs whose shapes depend on the inputs. After each call, it notes their starts and strides."""

    def __init__(
        self, model: Callable[..., object], inputs: Inputs, calls: int, allocator: BlockAllocator, waits: bool
    ):
        super().__init__(model, inputs, calls, allocator, waits)
        self._most_bytes = sum(self._sizes.values())
        self._is_pooled = self._has_copied = False
        with suppress(RuntimeError), self._allocating(True):  # Not all of PyTorch works within a pool.
            self._forward(self._arguments()[0])
            self._is_pooled = True

    def play(self, link: socket.socket) -> None:
        with self._allocating(True):  # A block that the pool added within the burst would not be lent.
            for size in (1, 2 * self._most_bytes + GRANULE):
                torch.empty(size, dtype=torch.uint8, device="cuda")
        arguments, blocks = self._arguments(), self._blocks()
        with lockstep.received_flags(link) as flags, self._allocating(self._is_pooled):
            notes = flags.notes(self._calls)
            torch.cuda.synchronize()
            lend(link, blocks, {"copied": self._has_copied})
            lockstep.follow(flags, link, self._calls, lambda i: self._call(arguments[i], blocks, notes[i]))

    def _call(self, arguments: list[Any], lent: list[Block], notes: numpy.ndarray) -> bool:
        """Whether all its outputs could be noted."""
        leaves, words = self._forward(arguments), []
        for name, leaf in leaves.items():
            if (start := start_in(lent, leaf)) is None:
                with self._allocating(not self._is_pooled):
                    leaves[name] = leaf.clone()
                start, self._has_copied = start_in(lent, leaves[name]), True
            if start is None:
                self._most_bytes = max(self._most_bytes, sum(each.nbytes for each in leaves.values()))
                return False
            words += [start, *leaves[name].stride()]
        notes[: len(words)] = words[: len(notes)]
        return True

    def _allocating(self, in_pool: bool) -> AbstractContextManager[None]:
        return torch.cuda.use_mem_pool(self._pool) if in_pool else nullcontext()
