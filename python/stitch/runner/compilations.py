"""Tells the worker while a compiler runs within a call, so that this does not count against its deadline."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from stitch.runner.channel import Channel

# These compile in many ways, and get the rest of `forward`. So does torch.compile, once it has begun.
OPAQUE_COMPILERS = ("numba", "cupy")
DYNAMO = "torch._dynamo"


class Compilations:
    def __init__(self, worker: Channel) -> None:
        self._worker = worker
        self._in_call = False
        self._is_lifted = False
        self._observing_triton = False

    @contextmanager
    def reporting(self) -> Iterator[None]:
        finders: list[Any] = sys.meta_path
        finders.insert(0, self)
        self._in_call = True
        if any(name in sys.modules for name in OPAQUE_COMPILERS):
            self._lift_deadline()
        if DYNAMO in sys.modules:
            handler = sys.modules[DYNAMO].callback_handler
            if self._lift_deadline not in handler.start_callbacks:
                handler.register_start_callback(self._lift_deadline)
        if "triton" in sys.modules and not self._observing_triton:
            self._observe_triton(sys.modules["triton.compiler"])
        try:
            yield
        finally:
            finders.remove(self)
            self._in_call = self._is_lifted = False

    def finish(self) -> None:
        """Once `forward` has returned, so that its kernels have a deadline."""
        if self._is_lifted:
            self._report(compiling=False)

    def find_spec(self, name: str, *context: object) -> None:
        """Sees each import."""
        if name in (*OPAQUE_COMPILERS, DYNAMO, "triton"):
            self._lift_deadline()

    def _lift_deadline(self, *context: object) -> None:
        self._is_lifted = self._in_call
        self._report(compiling=True)

    def _observe_triton(self, compiler: Any) -> None:
        self._observing_triton = True
        compile_kernel = compiler.compile

        def observed_compile(*arguments: Any, **options: Any) -> Any:
            self._report(compiling=True)
            try:
                return compile_kernel(*arguments, **options)
            finally:
                self._report(compiling=self._is_lifted)

        compiler.compile = observed_compile

    def _report(self, compiling: bool) -> None:
        if self._in_call:
            self._worker.ask({"need": "time", "compiling": compiling})
