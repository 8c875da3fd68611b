"""Questions for a short-lived child, so that the warm Python touches neither CUDA nor a task."""

import ast

import torch

from stitch.runner import lockstep
from stitch.runner.shared_memory import Block, borrow, lend, socket_at
from stitch.runner.timing import time_calls

CALLS = 7  # The worker takes the shortest, so the first ones serve as a warm-up.


def texts_in(parts: list[ast.expr], name: str) -> list[str]:
    texts = [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]
    if len(texts) < len(parts):
        raise ValueError(f"{name} must be a list of string literals")
    return texts


class Probe:
    def time_copy(self, device: str, size: int, copies: int) -> list[float]:
        source, copy = torch.ones(2, size // 4, device=device)
        return time_calls(lambda: [copy.copy_(source) for _ in range(copies)], device, CALLS)

    def time_product(self, device: str, side: int) -> list[float]:
        torch.backends.cuda.matmul.allow_tf32 = True  # The fastest that float32 data may be multiplied.
        matrix = torch.rand(side, side, device=device)
        return time_calls(lambda: matrix @ matrix, device, CALLS)

    def gpu_memory(self) -> tuple[int, int]:
        """Free and total bytes."""
        return torch.cuda.mem_get_info()

    def lead_switches(self, link: int) -> float:
        """The milliseconds of a switch to another process's context and back. That lends it memory first."""
        torch.zeros(1, device="cuda")
        with socket_at(link) as connection:
            borrow(connection)
            return lockstep.lead_idly(connection)

    def follow_switches(self, link: int) -> None:
        torch.zeros(1, device="cuda")
        block = Block(1)
        with socket_at(link) as connection:
            lend(connection, [block], {})
            lockstep.follow_idly(connection)

    def listed_texts(self, source: str, name: str) -> list[str]:
        """The list that a module assigns to `name` at its top level, found without running it."""
        for statement in reversed(ast.parse(source, "task.py").body):
            match statement:
                case ast.Assign([ast.Name(target)], value) | ast.AnnAssign(ast.Name(target), _, value):
                    if target == name and isinstance(value, ast.List | ast.Tuple):
                        return texts_in(value.elts, name)
        return []
