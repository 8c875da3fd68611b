"""Finds what a candidate's native code wrote during a call, and spoils it.

Memory that changed between two of PyTorch's operators, while the candidate's own code ran, was written by
that code, however it was called. If the output stays right when all such memory is replaced by noise before
PyTorch or the caller reads it, then the output does not depend on that code.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from unittest.mock import patch

import torch
from torch.utils.weak import WeakIdKeyDictionary

from stitch.runner import tensors
from stitch.runner.own_code import CodePages, OwnCode
from stitch.runner.trace import Tracer

LEAST_SHARE = 1 / 64  # of a fresh tensor; writing less of it is no work
NOISE = 10


@dataclass
class Record:
    fingerprint: tensors.Fingerprint
    epoch: int
    native_share: float = 1  # That own code has written of a tensor from `empty`; 1 for any other.


class Survey(Tracer):
    """Notes, in an earlier call on other inputs, the memory that PyTorch or the caller reads."""

    def __init__(self, device: str) -> None:
        super().__init__(device)
        self.storages = WeakIdKeyDictionary()  # Its keys; those that outlive the call remain.
        self.foreign: set[tensors.Fingerprint] = set()  # Of what no operator made. Constants will recur.

    def before(self, read: list[torch.Tensor]) -> None:
        for storage in (tensor.untyped_storage() for tensor in read):
            if storage not in self.storages:
                self.foreign.add(tensors.fingerprint(storage))
                self.storages[storage] = None

    def after(self, name: str, written: list[torch.Tensor]) -> None:
        self.storages.update((tensor.untyped_storage(), None) for tensor in written)


def showing_lists() -> AbstractContextManager[object]:
    """On the host, `tolist` reads a tensor without an operator, and so unseen."""
    plain = torch.Tensor.tolist
    return patch.object(torch.Tensor, "tolist", lambda tensor: plain(tensor.clone()))


class Spoiler(Tracer):
    def __init__(self, own_code: OwnCode, survey: Survey, inputs: list[torch.Tensor], device: str) -> None:
        super().__init__(device)
        self.spoiled = 0
        self._own_code = own_code
        self._epoch = 0  # Advances whenever own code has run.
        self._records = WeakIdKeyDictionary()
        self._contents: set[tensors.Fingerprint] = set()  # All that own code could have copied.
        self._constants = survey.foreign
        for storage in [*survey.storages.keys(), *(tensor.untyped_storage() for tensor in inputs)]:
            self._record(storage)
        own_code.watch()
        self._numpy = CodePages(lambda path: "/numpy/_core/" in path)
        self._numpy.forget()  # After each fingerprint, which runs NumPy too.
        self._numpy_ran = False

    def before(self, read: list[torch.Tensor]) -> None:
        self._numpy_ran |= self._numpy.ran()
        if self._own_code.ran():
            self._epoch += 1
            self._own_code.forget()
        for tensor in read:
            if self._was_written(tensor):
                flat = tensors.whole(tensor.untyped_storage(), tensor.dtype)
                # Zero is a valid index, so that nothing reads out of bounds.
                is_float = flat.is_floating_point() and not tensors.is_float8(flat)
                flat.normal_(0, NOISE) if is_float else flat.zero_()
                self.spoiled += 1
                self._record(tensor.untyped_storage())
        self._numpy.forget()

    def after(self, name: str, written: list[torch.Tensor]) -> None:
        for tensor in written:
            storage = tensor.untyped_storage()
            earlier = self._records.get(storage)
            if "empty" in name:
                tensors.whole(storage, torch.uint8).fill_(255)  # It may hold an earlier call's result.
                self._record(storage, 0)
            else:
                self._record(storage, earlier.native_share if earlier and tensor.nbytes < len(storage) else 1)
        self._numpy.forget()

    def _record(self, storage: torch.UntypedStorage, native_share: float = 1) -> None:
        fingerprint = tensors.fingerprint(storage)
        self._records[storage] = Record(fingerprint, self._epoch, native_share)
        self._contents.add(fingerprint)

    def _was_written(self, tensor: torch.Tensor) -> bool:
        storage = tensor.untyped_storage()
        if self._numpy_ran and not storage.resizable():  # NumPy shares it, and may have written it.
            return False
        record = self._records.get(storage)
        if (record.epoch if record else 0) == self._epoch:
            return False
        now = tensors.fingerprint(storage)
        if record is None:
            return now not in self._constants and now not in self._contents
        record.native_share += tensors.changed_share(record.fingerprint, now)
        record.fingerprint, record.epoch = now, self._epoch
        return record.native_share >= LEAST_SHARE and now not in self._contents
