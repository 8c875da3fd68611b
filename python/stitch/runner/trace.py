"""Which of PyTorch's operators a call runs, from Python or from an extension's C++."""

import math
from time import perf_counter
from typing import Any

import torch

from stitch.runner import tensors
from stitch.runner.channel import Message
from stitch.runner.operator_mode import OperatorMode
from stitch.runner.timing import synchronize

SUMS = ("calls", "seconds", "flops", "work", "bias_work", "scalar_work", "reducing_work", "elements")
TF32_BITS = 19


def count_flops(name: str, arguments: tuple[Any, ...], output: Any) -> int:
    """Of products, convolutions and attention. The rest is bound by memory."""
    if name in ("mm", "bmm", "mv"):
        return int(2 * output.numel() * arguments[0].shape[-1])
    if name.removesuffix("_") in ("addmm", "baddbmm", "addmv", "_addmm_activation"):
        return int(2 * output.numel() * arguments[1].shape[-1])
    if "convolution" in name and "backward" not in name:
        image, weight = arguments[:2]
        transposed = arguments[6] if name.removeprefix("_") == "convolution" else "transpose" in name
        return int(2 * (image if transposed else output).numel() * math.prod(weight.shape[1:]))
    if name.startswith("_scaled_dot_product"):
        query, key = arguments[:2]
        return int(4 * query.numel() * key.shape[-2])
    return 0


def has_bias(name: str, arguments: tuple[Any, ...]) -> bool:
    if "convolution" in name:
        return any(isinstance(argument, torch.Tensor) for argument in arguments[2:])
    return name in ("addmm", "baddbmm", "addmv", "_addmm_activation")


def uses_tf32(name: str, flops: int) -> bool:
    """Whether an operator in float32 on a GPU does, as PyTorch is set now."""
    backends: Any = torch.backends
    if name == "_cudnn_rnn":
        return bool(backends.cudnn.rnn.fp32_precision == "tf32")
    library = backends.cudnn.conv if "convolution" in name else backends.cuda.matmul
    return flops > 0 and library.fp32_precision == "tf32"


class Tracer(OperatorMode):
    """Use it as a context around one call."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self.operators: dict[str, Message] = {}
        self._device = device

    def before(self, read: list[torch.Tensor]) -> None:
        """Called before each operator, with the device idle."""

    def after(self, name: str, written: list[torch.Tensor]) -> None:
        """And after it."""

    def add(self, calls: Message) -> None:
        total = self.operators.setdefault(calls["name"], calls | dict.fromkeys(SUMS, 0))
        total.update({key: total[key] + calls[key] for key in SUMS})
        total.update({key: min(total[key], calls[key]) for key in ("least_work", "least_bits")})

    def run(self, name: str, func: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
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
        largest = max((tensor.numel() for tensor in operands + results), default=0)
        work = flops or largest
        made = max((tensor.numel() for tensor in results), default=0)
        bits = min((8 * x.element_size() for x in operands if x.is_floating_point()), default=64)
        if bits == 32 and self._device == "cuda" and uses_tf32(name, flops):
            bits = TF32_BITS
        self.add(
            {
                "name": name,
                "least_work": work,
                "least_bits": bits,
                "calls": 1,
                "seconds": seconds,
                "flops": flops,
                "work": work,
                "elements": max((tensor.numel() for tensor in operands), default=0),
                "bias_work": made if has_bias(name, args) else 0,
                "scalar_work": work if made == 1 else 0,
                "reducing_work": work if 0 < 2 * made <= largest and "new" not in name else 0,
            }
        )
        return output
