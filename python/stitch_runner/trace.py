"""Which of PyTorch's operators a call runs, from Python or from an extension's C++."""

import math
from collections.abc import Callable
from time import perf_counter
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from stitch_runner.channel import Message


def count_flops(name: str, arguments: tuple[Any, ...], output: Any) -> int:
    """Of products, convolutions and attention. The rest is bound by memory."""
    if name in ("mm", "bmm", "addmm", "baddbmm"):
        left = arguments[0 if name in ("mm", "bmm") else 1]
        return int(2 * output.numel() * left.shape[-1])
    if name == "convolution":
        image, weight, transposed = arguments[0], arguments[1], arguments[6]
        return int(2 * (image if transposed else output).numel() * math.prod(weight.shape[1:]))
    if name.startswith("_scaled_dot_product"):
        query, key = arguments[:2]
        return int(4 * query.numel() * key.shape[-2])
    return 0


class Tracer(TorchDispatchMode):
    def __init__(self, synchronize: Callable[[], None]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operators: dict[str, Message] = {}
        self._synchronize = synchronize

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or the first operator imports all of torch.compile, which takes seconds.

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func.namespace != "aten" or func.is_view:
            return func(*args, **kwargs)
        # In inference mode, operators such as `linear` arrive whole. They get the same names as elsewhere.
        with self:
            if (output := func.decompose(*args, **kwargs)) is not NotImplemented:
                return output
        self._synchronize()
        start = perf_counter()
        output = func(*args, **kwargs)
        self._synchronize()
        seconds = perf_counter() - start
        name = func.overloadpacket.__name__
        total = self.operators.setdefault(name, {"name": name, "calls": 0, "seconds": 0.0, "flops": 0})
        total["calls"] += 1
        total["seconds"] += seconds
        total["flops"] += count_flops(name, args, output)
        return output


def trace_operators(call: Callable[[], object], synchronize: Callable[[], None]) -> list[Message]:
    tracer = Tracer(synchronize)
    with tracer:
        call()
    return list(tracer.operators.values())
