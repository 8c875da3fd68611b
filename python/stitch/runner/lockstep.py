"""Two processes that take strict turns on a GPU, by flags that their streams write and wait for.

The GPU switches between their contexts by itself, in a time that varies by a few microseconds. So the
leader's events time the follower's work, and no host's latency enters.
"""

import ctypes
import fcntl
import mmap
import os
import select
import socket
import time
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Self, TypeVar

import numpy
import torch

from stitch.runner.shared_memory import call, distrusting, driver

SIGNAL = b"."
HEAD_START_S = 0.002  # for the follower's first launches
POLL_S = 0.001
IDLE_STEPS = 45

START, GO, DONE = 0, 128, 256  # offsets of the flags
NOTES = 512  # and of the words that follow them
WORD = 8  # bytes
PAST_ALL = 1 << 30
MAPPED = 2  # CU_MEMHOSTREGISTER_DEVICEMAP

Step = Callable[[int], object]
Made = TypeVar("Made")


class Flags:
    """In host memory, so that a host can release a stream whose partner has gone."""

    def __init__(self, file: int, size: int) -> None:
        self._memory = mmap.mmap(file, size)
        self._host = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        self._device = c_uint64()
        self._stream = c_void_p(torch.cuda.current_stream().cuda_stream)
        call("cuMemHostRegister_v2", c_void_p(self._host), c_size_t(size), MAPPED)
        call("cuMemHostGetDevicePointer_v2", byref(self._device), c_void_p(self._host), 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        while not torch.cuda.current_stream().query():
            for flag in (START, GO, DONE):
                self.set(flag, PAST_ALL)
        driver().cuMemHostUnregister(c_void_p(self._host))

    def set(self, flag: int, value: int) -> None:
        c_uint32.from_address(self._host + flag).value = value

    def notes(self, steps: int) -> numpy.ndarray:
        """A row of words for each step, which the follower's host writes before it ends that step."""
        words = numpy.frombuffer(self._memory, numpy.int64, offset=NOTES)
        return words[: len(words) // steps * steps].reshape(steps, -1)

    def notes_on_gpu(self, steps: int) -> torch.Tensor:
        """The same memory, for the leader's kernels to read."""
        place = {"data": (self._device.value + NOTES, False), "shape": self.notes(steps).shape}
        array = SimpleNamespace(__cuda_array_interface__=place | {"typestr": "<i8", "version": 2})
        return torch.as_tensor(array, device="cuda")

    def queue_write(self, flag: int, value: int) -> None:
        self._queue("cuStreamWriteValue32_v2", flag, value)

    def queue_wait(self, flag: int, least: int) -> None:
        self._queue("cuStreamWaitValue32_v2", flag, least)

    def _queue(self, function: str, flag: int, value: int) -> None:
        call(function, self._stream, c_uint64(self._device.value + flag), c_uint32(value), 0)


def new_flags(link: socket.socket | None, words: int = 0) -> Flags:
    """The leader's, with room for so many `words` of notes. It sends them to the follower."""
    size = -(-(NOTES + WORD * words) // mmap.PAGESIZE) * mmap.PAGESIZE
    file = os.memfd_create("flags", os.MFD_ALLOW_SEALING)
    try:
        os.ftruncate(file, size)
        fcntl.fcntl(file, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_SEAL)
        if link:
            with distrusting():
                socket.send_fds(link, [SIGNAL], [file])
        return Flags(file, size)
    finally:
        os.close(file)


def received_flags(link: socket.socket) -> Flags:
    _, (file,), _, _ = socket.recv_fds(link, 1, 1)
    try:
        return Flags(file, os.fstat(file).st_size)
    finally:
        os.close(file)


def lead(
    flags: Flags, link: socket.socket | None, steps: int, before: Step, after: Step, delay_s: float = 0
) -> list[float]:
    """The milliseconds from each `before` to its `after`, with the follower's step in between.

    Without a link there is no follower. There are no times if that does not stand by its steps.
    `delay_s` adds to its head start.
    """
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(steps)]
    flags.queue_wait(START, 1)
    for step, (start, end) in enumerate(events):
        start.record()
        before(step)
        flags.queue_write(GO, step + 1)
        flags.queue_wait(DONE if link else GO, step + 1)
        after(step)
        end.record()
    with distrusting():
        if link:
            link.send(SIGNAL)
            time.sleep(HEAD_START_S + delay_s)
        flags.set(START, 1)
        if link and link.recv(1) != SIGNAL:
            return []
    while not events[-1][1].query():
        if link and select.select([link], [], [], POLL_S)[0]:
            return []
    return [start.elapsed_time(end) for start, end in events]


def follow(
    flags: Flags,
    link: socket.socket,
    steps: int,
    work: Callable[[int], Made],
    approves: Callable[[int, Made], bool],
) -> bool:
    """Returns once the link is cut. It stands by its steps if, after each, it `approves` what that made."""
    if not link.recv(1):
        return False
    is_whole = True
    for step in range(steps):
        flags.queue_wait(GO, step + 1)
        made = work(step)
        flags.queue_write(DONE, step + 1)
        is_whole &= approves(step, made)
        del made  # The next step may need its memory.
    link.send(SIGNAL if is_whole else b"?")
    link.recv(1)
    return is_whole


def lead_idly(link: socket.socket) -> float:
    """What two switches between contexts take, with `follow_idly` at the other end."""
    element = torch.zeros(1, device="cuda").neg_()

    def steps_ms(partner: socket.socket | None) -> float:
        with new_flags(partner) as flags:
            times = lead(flags, partner, IDLE_STEPS, lambda _: element.neg_(), lambda _: element.neg_())
        if not times:
            raise OSError("the second process has gone")
        return min(times)  # Too much would be a gift to every program that lies.

    alone_ms = steps_ms(None)
    return steps_ms(link) - alone_ms


def follow_idly(link: socket.socket) -> None:
    element = torch.zeros(1, device="cuda").neg_()
    with received_flags(link) as flags:
        follow(flags, link, IDLE_STEPS, lambda _: element.neg_(), lambda *_: True)
