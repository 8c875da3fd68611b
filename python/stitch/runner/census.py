"""Counts the operators of a call in native code, which the program cannot tell and which hardly slows it."""

import ctypes
import json
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from stitch.runner.channel import Message


class Census:
    def __init__(self) -> None:
        self.counts: Message = {}
        self._library: ctypes.CDLL | None = None

    def load(self, library: str) -> None:
        """It is built from src/sandbox/build/stand_ins/census.cpp. Without one, nothing is counted."""
        if library:
            self._library = ctypes.CDLL(library)
            self._library.stitch_stop_census.restype = ctypes.c_char_p
        for owner in (torch._C._autograd, torch.autograd):
            vars(owner).update(_enable_record_function=lambda enable: None, _clear_callbacks=lambda: None)

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Afterwards, `counts` has the elements that each operator was given."""
        if self._library:
            self._library.stitch_start_census()
        try:
            yield
        finally:
            if self._library:
                self.counts = json.loads(self._library.stitch_stop_census())
