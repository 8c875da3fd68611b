"""Notices a program that replaces functions of the runner, or of the libraries that check and time it."""

import ctypes
import json
import sys
import time
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import torch
import torch.testing

TORCH_FOLDER = str(Path(torch.__file__).parent)


def functions_of(owner: object) -> list[FunctionType]:
    return [value for value in vars(owner).values() if type(value) is FunctionType]


def is_code(value: object) -> bool:
    return callable(value) or type(value) is ModuleType


def is_torchs(value: object) -> bool:
    """torch.compile wraps some of PyTorch's functions when it is imported."""
    return str(getattr(getattr(value, "__code__", None), "co_filename", "")).startswith(TORCH_FOLDER)


class Integrity:
    def __init__(self) -> None:
        """Before any program is loaded."""
        own = [module for name, module in sys.modules.items() if name.startswith("stitch.runner.")]
        classes = [
            value
            for module in own
            for value in vars(module).values()
            if isinstance(value, type) and value.__module__ == module.__name__
        ]
        libraries = [time, json, ctypes, torch, torch.cuda, torch.testing, torch.Tensor, torch.cuda.Event]
        owners: list[Any] = [*own, *classes, *libraries]
        self._before = [(owner, dict(vars(owner))) for owner in owners]
        self._code = [(value, value.__code__) for owner in [*own, *classes] for value in functions_of(owner)]

    def replaced(self, runner: object) -> list[str]:
        names = [name for name in vars(runner) if hasattr(type(runner), name)]
        names += [function.__name__ for function, code in self._code if function.__code__ is not code]
        for owner, before in self._before:
            for name, value in list(vars(owner).items()):
                if name in before and value is before[name]:
                    continue
                hides = isinstance(owner, type) and any(hasattr(base, name) for base in owner.__bases__)
                if (hides or is_code(before.get(name))) and not is_torchs(value):
                    names.append(f"{owner.__name__}.{name}")
        return names
