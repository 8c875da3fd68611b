"""A burst is a run of a candidate's calls that the referee times from outside, in lockstep with it.

For each call, the referee starts its clock, and only then writes new inputs into memory that both have
mapped. After the call it copies secret elements of the outputs, and stops its clock. So all of a call's work
lies in between, whatever the candidate has done to its own process. This is the candidate's side.
"""

import socket
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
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


def start_in(blocks: list[Block], leaf: torch.Tensor) -> int | None:
    """In bytes, as the blocks lie one after another."""
    address, start = leaf.data_ptr(), 0
    for block in blocks:
        if 0 <= address - block.address < block.size:
            return start + address - block.address
        start += block.size
    return None


def words_of(blocks: list[Block], leaves: Iterable[torch.Tensor]) -> list[int] | None:
    """The start and strides of each; None unless all lie in the blocks."""
    words: list[int] = []
    for leaf in leaves:
        if (start := start_in(blocks, leaf)) is None:
            return None
        words += (start, *leaf.stride())
    return words


def note(notes: numpy.ndarray, words: list[int] | None) -> bool:
    if words:
        notes[: len(words)] = words[: len(notes)]
    return words is not None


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
    """Calls a model on shared inputs, with a pool of memory that the referee can read."""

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
        # Outside the pool, since it may prepare something for this address.
        self._most_bytes = sum(leaf.nbytes for leaf in self._leaves(inputs.arguments()))
        torch.cuda.empty_cache()
        self._pool = allocator.pool()
        self._is_pooled = False
        with suppress(RuntimeError), self._allocating(True):  # Not all of PyTorch works within a pool.
            self._is_pooled = self._try_pool()

    def play(self, link: socket.socket) -> None:
        raise NotImplementedError

    def _try_pool(self) -> bool:
        raise NotImplementedError

    def _forward(self, arguments: list[Any]) -> object:
        self._streams.hold_back()
        output = self._model(*arguments)
        self._streams.join()
        return output

    def _leaves(self, arguments: list[Any]) -> list[torch.Tensor]:
        return list(self._kind.leaves_on_gpu(self._forward(arguments)).values())

    def _blocks(self) -> list[Block]:
        return [self._inputs.block, *self._allocator.blocks.values()][:MAX_BLOCKS]

    def _arguments(self) -> list[list[Any]]:
        return [self._inputs.arguments() for _ in range(self._calls)]

    def _allocating(self, in_pool: bool) -> AbstractContextManager[None]:
        return torch.cuda.use_mem_pool(self._pool) if in_pool else nullcontext()


class Burst(Player):
    """It rehearses the calls, and notes beforehand where their outputs will lie.

    If they lie outside the pool, as in a buffer from the constructor, they are copied to a block.
    """

    _copy_block: Block | None = None
    _misplaced = 0

    def play(self, link: socket.socket) -> None:
        if not self._is_pooled and not self._copy_block:
            self._copy_from_now_on()
        arguments = self._arguments()
        with lockstep.received_flags(link) as flags, self._allocating(self._is_pooled):
            rehearsed = [self._words(self._call(each)) for each in self._arguments()]
            is_noted = all(map(note, flags.notes(self._calls), rehearsed))
            torch.cuda.synchronize()
            lend(link, self._blocks(), {"placed": is_noted, "copied": not self._is_pooled})
            self._misplaced += not lockstep.follow(
                flags,
                link,
                self._calls,
                lambda step: self._call(arguments[step]),
                lambda step, output: self._words(output) == rehearsed[step],
            )
        self._is_pooled &= self._misplaced < MAX_MISPLACED

    def _try_pool(self) -> bool:
        return all(self._words(self._call(each)) for each in self._arguments()[:2])

    def _call(self, arguments: list[Any]) -> object:
        """It leaves to `_words` all that need not happen while the referee's clock runs."""
        if self._copy_block:
            copy_all(self._copies, self._leaves(arguments))
            return self._copies
        return self._leaves(arguments) if self._kind.waits else self._forward(arguments)

    def _words(self, output: object) -> list[int] | None:
        return words_of(self._blocks(), self._kind.leaves_on_gpu(output).values())

    def _copy_from_now_on(self) -> None:
        del self._pool
        forms = [(leaf.nbytes, leaf.dtype, leaf.shape) for leaf in self._leaves(self._inputs.arguments())]
        self._copy_block = Block(sum(aligned(size) for size, _, _ in forms))
        self._copies: list[torch.Tensor] = []
        rest = self._copy_block.tensor()
        for size, dtype, shape in forms:
            self._copies.append(rest[:size].view(dtype).view(shape))
            rest = rest[aligned(size) :]

    def _blocks(self) -> list[Block]:
        return [self._inputs.block, self._copy_block] if self._copy_block else super()._blocks()


class VaryingBurst(Player):
    """For outputs whose shapes depend on the inputs. It notes where they lie after each call."""

    _has_copied = False

    def play(self, link: socket.socket) -> None:
        with self._allocating(True):  # A block that the pool added within the burst would not be lent.
            for size in (1, 2 * self._most_bytes + GRANULE):
                torch.empty(size, dtype=torch.uint8, device="cuda")
        arguments, blocks = self._arguments(), self._blocks()
        with lockstep.received_flags(link) as flags, self._allocating(self._is_pooled):
            notes = flags.notes(self._calls)
            torch.cuda.synchronize()
            lend(link, blocks, {"placed": True, "copied": self._has_copied})
            lockstep.follow(
                flags,
                link,
                self._calls,
                lambda step: note(notes[step], self._call(arguments[step], blocks)),
                lambda step, is_noted: is_noted,
            )

    def _try_pool(self) -> bool:
        self._leaves(self._inputs.arguments())
        return True

    def _call(self, arguments: list[Any], lent: list[Block]) -> list[int] | None:
        leaves = self._leaves(arguments)
        if (words := words_of(lent, leaves)) is None:
            self._has_copied = True
            with self._allocating(not self._is_pooled):
                leaves = [leaf.clone() if start_in(lent, leaf) is None else leaf for leaf in leaves]
            if (words := words_of(lent, leaves)) is None:
                self._most_bytes = max(self._most_bytes, sum(leaf.nbytes for leaf in leaves))
        return words
