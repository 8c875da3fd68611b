"""Which of PyTorch's operators a call runs, from Python or from an extension's C++."""

import math
from time import perf_counter
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from stitch_runner import tensors
from stitch_runner.channel import Message
from stitch_runner.timing import synchronize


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


def has_bias(name: str, arguments: tuple[Any, ...]) -> bool:
    return name in ("addmm", "baddbmm") or (name == "convolution" and arguments[2] is not None)


class Tracer(TorchDispatchMode):
    """Use it as a context around one call."""

    def __init__(self, device: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.operators: dict[str, Message] = {}
        self.storages = WeakIdKeyDictionary()  # Those that operators have touched, as its keys.
        self._device = device

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or the first operator imports all of torch.compile, which takes seconds.

    def before(self, read: list[torch.Tensor]) -> None:
        """Called with the device idle, as `after` is."""
        self.storages.update((tensor.untyped_storage(), None) for tensor in read)

    def after(self, name: str, written: list[torch.Tensor]) -> None:
        self.storages.update((tensor.untyped_storage(), None) for tensor in written)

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
        name = func.overloadpacket.__name__
        operands = tensors.among([args, kwargs])
        synchronize(self._device)
        self.before(operands)
        start = perf_counter()
        output = func(*args, **kwargs)
        synchronize(self._device)
        seconds = perf_counter() - start
        results = tensors.among(output)
        self.after(name, operands if func._schema.is_mutable and not results else results)

        flops = count_flops(name, args, results[0]) if results else 0
        work = flops or max((tensor.numel() for tensor in operands + results), default=0)
        made = max((tensor.numel() for tensor in results), default=0)
        bits = min((8 * x.element_size() for x in operands if x.is_floating_point()), default=64)
        total = self.operators.setdefault(name, {"name": name, "least_work": work, "least_bits": bits})
        total.update(least_work=min(total["least_work"], work), least_bits=min(total["least_bits"], bits))
        for key, amount in {
            "calls": 1,
            "seconds": seconds,
            "flops": flops,
            "work": work,
            "bias_work": made if has_bias(name, args) else 0,
            "scalar_work": work if made == 1 else 0,
        }.items():
            total[key] = total.get(key, 0) + amount
        return output
