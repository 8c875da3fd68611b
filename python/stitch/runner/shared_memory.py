"""A GPU's memory that a candidate's process lends to the referee's, as descriptors over a socket."""

import ctypes
import json
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import Any

import torch

from stitch.runner.channel import Message

GRANULE = 2 << 20  # bytes
MAX_BLOCKS = 250  # descriptors that fit one message
MAX_MESSAGE = 1 << 17  # bytes

# Of the CUDA driver's enumerations.
OUT_OF_MEMORY = 2
PINNED = ON_DEVICE = DESCRIPTOR = 1
READ_WRITE = 3
# A CUmemAllocationProp and a CUmemAccessDesc, for the one visible GPU.
PROPERTIES = (c_int * 8)(PINNED, DESCRIPTOR, ON_DEVICE)
ACCESS = (c_int * 3)(ON_DEVICE, 0, READ_WRITE)
NO_FLAGS = c_uint64(0)


class ForgeryError(Exception):
    """What came from the candidate is not what the runner sends."""


@cache
def driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def call(function: str, *arguments: object) -> None:
    status = getattr(driver(), function)(*arguments)
    if status == OUT_OF_MEMORY:
        raise torch.OutOfMemoryError("CUDA out of memory")
    if status:
        raise OSError(f"{function} gives CUDA error {status}")


class Mapping:
    """Blocks of memory, one after another at `address`, for as long as this or its tensor lives."""

    def __init__(self, blocks: list[tuple[c_uint64, int]]) -> None:
        """Takes each block's handle and size."""
        self._cleanup = ExitStack()
        self.size = sum(size for _, size in blocks)
        start = c_uint64()
        call("cuMemAddressReserve", byref(start), c_size_t(self.size), c_size_t(0), c_uint64(0), NO_FLAGS)
        self._cleanup.callback(driver().cuMemAddressFree, start, c_size_t(self.size))
        self.address = end = start.value
        for handle, size in blocks:
            call("cuMemMap", c_uint64(end), c_size_t(size), c_size_t(0), handle, NO_FLAGS)
            self._cleanup.callback(driver().cuMemUnmap, c_uint64(end), c_size_t(size))
            end += size
        call("cuMemSetAccess", start, c_size_t(self.size), ACCESS, c_size_t(1))
        self._cleanup.callback(driver().cuCtxSynchronize)

    def __del__(self) -> None:
        self._cleanup.close()

    @property
    def __cuda_array_interface__(self) -> Message:
        return {"shape": (self.size,), "typestr": "|u1", "data": (self.address, False), "version": 2}

    def tensor(self) -> torch.Tensor:
        return torch.as_tensor(self, device="cuda")


class Block(Mapping):
    """Memory of this process that another can map."""

    def __init__(self, size: int) -> None:
        self._cleanup = ExitStack()
        size = -(-max(size, 1) // GRANULE) * GRANULE
        handle, descriptor = c_uint64(), c_int()
        call("cuMemCreate", byref(handle), c_size_t(size), PROPERTIES, NO_FLAGS)
        try:
            super().__init__([(handle, size)])
            call("cuMemExportToShareableHandle", byref(descriptor), handle, DESCRIPTOR, NO_FLAGS)
        finally:
            driver().cuMemRelease(handle)
        self.descriptor = descriptor.value
        self._cleanup.callback(os.close, self.descriptor)


class BlockAllocator:
    """Lets a pool of PyTorch's allocator consist of blocks. It must outlive all that the pool gave out."""

    def __init__(self) -> None:
        self.blocks: dict[int, Block] = {}
        self._callbacks = (
            ctypes.CFUNCTYPE(c_void_p, c_size_t, c_int, c_void_p)(self._allocate),
            ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_int, c_void_p)(self._free),
        )
        addresses: list[Any] = [ctypes.cast(callback, c_void_p).value for callback in self._callbacks]
        self._allocator = torch._C._cuda_customAllocator(*addresses)

    def pool(self) -> torch.cuda.MemPool:
        return torch.cuda.MemPool(self._allocator)

    def _allocate(self, size: int, device: int, stream: int) -> int | None:
        try:
            block = Block(size)
        except (torch.OutOfMemoryError, OSError):
            return None
        self.blocks[block.address] = block
        return block.address

    def _free(self, address: int, size: int, device: int, stream: int) -> None:
        del self.blocks[address]


def socket_at(descriptor: int) -> socket.socket:
    return socket.socket(fileno=os.dup(descriptor))


def lend(link: socket.socket, blocks: list[Block], message: Message) -> None:
    text = json.dumps(message | {"sizes": [block.size for block in blocks]})
    socket.send_fds(link, [text.encode()], [block.descriptor for block in blocks])


@contextmanager
def distrusting() -> Iterator[None]:
    """Around the reading of what a candidate has sent."""
    try:
        yield
    except (
        OSError,
        AttributeError,
        ValueError,
        LookupError,
        TypeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise ForgeryError(error) from error


def borrow(link: socket.socket) -> tuple[torch.Tensor, Message]:
    """The bytes of the blocks that were lent, one after another, and the message that came with them."""
    with distrusting(), ExitStack() as stack:
        text, descriptors, _, _ = socket.recv_fds(link, MAX_MESSAGE, MAX_BLOCKS)
        for descriptor in descriptors:
            stack.callback(os.close, descriptor)
        message = json.loads(text)
        if sum(message["sizes"]) > torch.cuda.get_device_properties(0).total_memory:
            raise ValueError("the GPU has less memory")
        blocks = []
        for descriptor, size in zip(descriptors, message["sizes"], strict=True):
            if size <= 0:
                raise ValueError("no block has this size")
            handle = c_uint64()
            call("cuMemImportFromShareableHandle", byref(handle), c_void_p(descriptor), DESCRIPTOR)
            stack.callback(driver().cuMemRelease, handle)
            blocks.append((handle, size))
        mapping = Mapping(blocks)
        try:
            return mapping.tensor(), message
        except RuntimeError as error:  # It is no memory of this GPU.
            raise ForgeryError(error) from error
