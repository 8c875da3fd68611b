"""Whether native code of the candidate's own ran.

The executable pages of its libraries are dropped from the page table. Any that is present afterwards was
executed, whether through pybind11, ctypes or torch.ops. Triton kernels and CUDA graphs run without such
pages, so their launches are observed instead.
"""

import ctypes
import mmap
import os
import re
import sys
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode

from stitch.runner.trace import Tracer

PAGEMAP_ENTRY = 8  # bytes; the top bit of the last one says that the page is present
BLAS_SYMBOL = re.compile(rb"\0([sd]gem[mv](_batch)?_|cblas_[sd]gem[mv]\w*|dnnl_sgemm)\0")


class CodePages:
    """Of the loaded libraries whose paths are chosen."""

    def __init__(self, is_chosen: Callable[[str], bool]) -> None:
        self._ranges: list[range] = []
        for line in Path("/proc/self/maps").read_text(errors="replace").splitlines():
            if " r-xp " in line and is_chosen(line.split(maxsplit=5)[-1].removesuffix(" (deleted)")):
                start, end = line.split()[0].split("-")
                self._ranges.append(range(int(start, 16), int(end, 16)))
        self._madvise = ctypes.CDLL(None).madvise
        self._madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

    def forget(self) -> None:
        for addresses in self._ranges:
            self._madvise(addresses.start, len(addresses), mmap.MADV_DONTNEED)

    def ran(self) -> bool:
        with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
            for addresses in self._ranges:
                size, offset = (n // mmap.PAGESIZE * PAGEMAP_ENTRY for n in (len(addresses), addresses.start))
                entries = os.pread(pagemap.fileno(), size, offset)
                if any(byte & 0x80 for byte in entries[PAGEMAP_ENTRY - 1 :: PAGEMAP_ENTRY]):
                    return True
        return False


class OwnCode:
    def __init__(self, libraries: set[str]) -> None:
        """`libraries` is the live set of the paths that were built."""
        self._libraries = libraries
        self._pages: CodePages | None = None
        self.triton_kernels: set[str] = set()  # The names of those that it has launched.
        self._launched = False
        self._observing_triton = False
        self._observe_graphs()

    def watch(self) -> None:
        """Starts afresh. A library loaded later is not watched, since loading runs its initialisers."""
        self._pages = CodePages(self._libraries.__contains__)
        self.forget()
        if not self._observing_triton and "triton.runtime.jit" in sys.modules:
            self._observe_triton(sys.modules["triton.runtime.jit"].JITFunction)

    def forget(self) -> None:
        self._launched = False
        if self._pages:
            self._pages.forget()

    def ran(self) -> bool:
        return self._launched or bool(self._pages and self._pages.ran())

    def imports_blas(self) -> bool:
        return any(BLAS_SYMBOL.search(Path(file).read_bytes()) for file in self._libraries)

    def _observe_triton(self, kernel_class: Any) -> None:
        self._observing_triton = True
        folder = Path.home() / "program"  # What torch.compile generates lies elsewhere.
        run = kernel_class.run
        own = str(folder) + os.sep

        def observed_run(kernel: Any, *arguments: Any, **options: Any) -> Any:
            if not options.get("warmup") and kernel.fn.__code__.co_filename.startswith(own):
                self._launched = True
                self.triton_kernels.add(kernel.fn.__name__)
            return run(kernel, *arguments, **options)

        kernel_class.run = observed_run

    def _observe_graphs(self) -> None:
        """A replay does what was seen during the graph's capture."""
        graph_class: Any = torch.cuda.CUDAGraph
        begin, end, replay = graph_class.capture_begin, graph_class.capture_end, graph_class.replay
        own_graphs: weakref.WeakSet[Any] = weakref.WeakSet()
        captures: weakref.WeakKeyDictionary[Any, Tracer] = weakref.WeakKeyDictionary()
        capturing = ExitStack()

        def observed_begin(graph: Any, *arguments: Any, **options: Any) -> None:
            self.watch()
            begin(graph, *arguments, **options)
            # It must not wait for the GPU during a capture.
            captures[graph] = capturing.enter_context(Tracer("cpu"))

        def observed_end(graph: Any) -> None:
            capturing.close()
            end(graph)
            if self.ran():
                own_graphs.add(graph)

        def observed_replay(graph: Any) -> None:
            self._launched |= graph in own_graphs
            if graph in captures and isinstance(tracer := _get_current_dispatch_mode(), Tracer):
                for calls in captures[graph].operators.values():
                    tracer.add(calls | {"seconds": 0})
            replay(graph)

        graph_class.capture_begin = observed_begin
        graph_class.capture_end = observed_end
        graph_class.replay = observed_replay
