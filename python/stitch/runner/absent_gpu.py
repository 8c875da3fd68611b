"""Lets a program that expects a GPU get as far as its builds where there is none."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


def is_gpu(value: object) -> bool:
    return isinstance(value, str | torch.device) and str(value).partition(":")[0] == "cuda"


class OnTheHost(TorchFunctionMode):
    """Tensors that are meant for a GPU stay in host memory."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if func is torch.Tensor.to:
            args = ["cpu" if is_gpu(value) else value for value in args]
        options = dict(kwargs or {})
        if is_gpu(options.get("device")):
            options["device"] = "cpu"
        return func(*args, **options)


def pretend() -> None:
    """For the rest of this process."""
    major, minor = os.environ["TORCH_CUDA_ARCH_LIST"].removesuffix("+PTX").split(".")
    vars(torch.cuda).update(
        is_available=lambda: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        get_device_capability=lambda device=None: (int(major), int(minor)),
        synchronize=lambda device=None: None,
    )
    ExitStack().enter_context(OnTheHost())
