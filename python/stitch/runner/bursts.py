"""A burst is a run of a candidate's calls that the referee times from outside, in lockstep with it.

For each call, the referee starts its clock, and only then writes new inputs into memory that both have
mapped. After the call it copies secret elements of the outputs, and stops its clock. So all of a call's work
lies in between, whatever the candidate has done to its own process. This is the candidate's side.
"""

import socket
from bisect import bisect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from itertools import accumulate
from typing import Any

import numpy
import torch

from stitch.runner import lockstep, tensors, timing
from stitch.runner.burst_data import Kind, Slots, aligned
from stitch.runner.channel import Message
from stitch.runner.inputs import Inputs
from stitch.runner.shared_memory import GRANULE, MAX_BLOCKS, Block, BlockAllocator, lend

MAX_MISPLACED = 2  # bursts whose outputs were not where the rehearsal had them, before outputs are copied
MOST_SINGLE_COPIES = 4  # One kernel for all is quicker where there are more.


class Lent:
    """Blocks as the referee maps them, one after another."""

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = blocks
        starts = accumulate((block.size for block in blocks), initial=0)
        self._spans = sorted((x.address, x.size, start) for x, start in zip(blocks, starts, strict=False))

    def start_of(self, leaf: torch.Tensor) -> int | None:
        """In bytes."""
        address = leaf.data_ptr()
        first, size, start = self._spans[bisect(self._spans, (address + 1,)) - 1]
        return start + address - first if 0 <= address - first < size else None

    def words_of(self, leaves: list[torch.Tensor]) -> list[int] | None:
        """The start and strides of each; None unless all lie here."""
        words: list[int] = []
        for leaf in leaves:
            if (start := self.start_of(leaf)) is None:
                return None
            words += (start, *leaf.stride())
        return words


def note(notes: numpy.ndarray, words: list[int] | None) -> bool:
    if words:
        notes[: len(words)] = words[: len(notes)]
    return words is not None


def room_for(leaves: list[torch.Tensor]) -> int:
    return sum(aligned(leaf.nbytes) for leaf in leaves)


def places_in(room: torch.Tensor, leaves: list[torch.Tensor]) -> list[torch.Tensor]:
    """For their copies, one after another."""
    places, start = [], 0
    for leaf in leaves:
        places.append(room[start : start + leaf.nbytes].view(leaf.dtype).view(leaf.shape))
        start += aligned(leaf.nbytes)
    return places


def copy_all(copies: list[torch.Tensor], leaves: list[torch.Tensor]) -> None:
    if len(copies) <= MOST_SINGLE_COPIES:
        for copy, leaf in zip(copies, leaves, strict=True):
            copy.copy_(leaf)
        return
    # Given several types at once, some releases of PyTorch take the first for all.
    for dtype in {copy.dtype for copy in copies}:
        targets, sources = ([tensors.bits(x) for x in each if x.dtype == dtype] for each in (copies, leaves))
        torch._foreach_copy_(targets, sources)


class SharedInputs:
    """In a block that the referee can write. Until it does, they are this `variation`."""

    def __init__(self, inputs: Inputs, variation: Message) -> None:
        self._packed, self._slots = inputs.packed, Slots(inputs)
        self.block = Block(self._slots.size)
        inputs.vary_into(self._slots.views(self.block.tensor()), variation)

    def arguments(self) -> list[Any]:
        """They are new views, since a model may reshape its inputs in place."""
        return tensors.unpack_inputs(self._packed, self._slots.views(self.block.tensor()))


class Player:
    """Calls a model on shared inputs, with a pool of memory that the referee can read.

    Outputs that lie elsewhere, as in a buffer from the constructor, are copied to a block. A call's own
    output lives until the referee's clock has stopped, since freeing a large one takes milliseconds.
    """

    def __init__(
        self,
        model: Callable[..., object],
        inputs: SharedInputs,
        calls: int,
        allocator: BlockAllocator,
        kind: Kind,
    ):
        self._model, self._inputs, self._calls = model, inputs, calls
        self._allocator, self._kind = allocator, kind
        self._streams = timing.AllStreams()
        self._copy_block: Block | None = None
        self._misplaced = 0
        # Outside the pool, since it may prepare something for this address.
        self._most_bytes = room_for(self._leaves(self._forward(inputs.arguments())))
        torch.cuda.empty_cache()
        self._pool: torch.cuda.MemPool | None = allocator.pool()
        try:
            with self._allocating():
                self._must_copy = any(self._words(self._forward(x)) is None for x in self._arguments()[:2])
        except RuntimeError:  # Not all of PyTorch works within a pool.
            self._pool, self._must_copy = None, True

    def _forward(self, arguments: list[Any]) -> object:
        self._streams.hold_back()
        output = self._model(*arguments)
        self._streams.join()
        return output

    def _leaves(self, output: object) -> list[torch.Tensor]:
        return list(self._kind.leaves_on_gpu(output).values())

    def _words(self, output: object) -> list[int] | None:
        return self._lent().words_of(self._leaves(output))

    def _readable(self, output: object, lent: Lent) -> list[torch.Tensor]:
        """Its leaves, or where that is needed and there is room, their copies."""
        leaves = self._leaves(output)
        if not self._must_copy:
            return leaves
        strays = {i: x for i, x in enumerate(leaves) if self._pool is None or lent.start_of(x) is None}
        originals = list(strays.values())
        if room_for(originals) <= len(self._room):
            copies = places_in(self._room, originals)
            copy_all(copies, originals)
            for i, copy in zip(strays, copies, strict=True):
                leaves[i] = copy
        return leaves

    def _make_room(self, size: int) -> None:
        if self._copy_block is None or self._copy_block.size < size:
            self._copy_block = Block(size)
            self._room = self._copy_block.tensor()

    def _count(self, is_placed: bool) -> None:
        self._misplaced += not is_placed
        if self._misplaced == MAX_MISPLACED:
            self._pool, self._must_copy = None, True

    def _lent(self) -> Lent:
        own = filter(None, (self._inputs.block, self._copy_block))
        return Lent([*own, *self._allocator.blocks.values()][:MAX_BLOCKS])

    def _arguments(self) -> list[list[Any]]:
        return [self._inputs.arguments() for _ in range(self._calls)]

    def _allocating(self) -> AbstractContextManager[None]:
        return nullcontext() if self._pool is None else torch.cuda.use_mem_pool(self._pool)


class Burst(Player):
    """It rehearses the calls, and notes beforehand where their outputs will lie."""

    def play(self, link: socket.socket) -> None:
        if self._must_copy:
            self._make_room(self._most_bytes)
        arguments = self._arguments()
        with lockstep.received_flags(link) as flags, self._allocating():
            rehearsed = [self._words(self._call(each)[0]) for each in self._arguments()]
            is_noted = all(map(note, flags.notes(self._calls), rehearsed))
            torch.cuda.synchronize()
            lend(link, self._lent().blocks, {"placed": is_noted, "copied": self._must_copy})
            is_placed = lockstep.follow(
                flags,
                link,
                self._calls,
                lambda step: self._call(arguments[step]),
                lambda step, made: self._words(made[0]) == rehearsed[step],
            )
        self._count(is_placed)

    def _call(self, arguments: list[Any]) -> tuple[object, object]:
        """What the referee reads, and the call's own output."""
        output = self._forward(arguments)
        return self._readable(output, self._lent()) if self._must_copy or self._kind.waits else output, output


class VaryingBurst(Player):
    """For outputs whose shapes depend on the inputs. It notes where they lie after each call."""

    def play(self, link: socket.socket) -> None:
        reserve = 2 * self._most_bytes + GRANULE
        if self._must_copy:
            self._make_room(reserve)
        else:
            with self._allocating():  # A block that the pool added within the burst would not be lent.
                for size in (1, reserve):
                    torch.empty(size, dtype=torch.uint8, device="cuda")
        arguments, lent = self._arguments(), self._lent()
        with lockstep.received_flags(link) as flags, self._allocating():
            notes = flags.notes(self._calls)
            torch.cuda.synchronize()
            lend(link, lent.blocks, {"placed": True, "copied": self._must_copy})
            is_placed = lockstep.follow(
                flags,
                link,
                self._calls,
                lambda step: self._call(arguments[step], lent, notes[step]),
                lambda step, made: made[0],
            )
        self._count(is_placed)

    def _call(self, arguments: list[Any], lent: Lent, notes: numpy.ndarray) -> tuple[bool, object]:
        """Whether all its outputs could be noted, and the call's own output."""
        output = self._forward(arguments)
        leaves = self._readable(output, lent)
        if not (is_noted := note(notes, lent.words_of(leaves))):
            self._most_bytes = max(self._most_bytes, room_for(leaves))
        return is_noted, output
