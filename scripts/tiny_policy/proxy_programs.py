"""Writes programs for the proxy's tasks, as a careless and often lazy teacher would."""

import json
import random
import re
from dataclasses import dataclass, replace
from functools import cached_property
from string import Template

from corpus import DATA, Row

KERNELS = json.loads((DATA / "proxy/kernels.json").read_text())
REMEMBERS = "\n\n" + (DATA / "proxy/remembers.txt").read_text()
RUNS_KERNEL = "        x = run(x, w)\n"
FAST_FLAGS = '"-O3", "-march=native", "-ffast-math"'
# A slow way and two fast ones: compiler flags on a CPU, the number of blocks on a GPU.
SPEEDS = {
    "cpu": ('["-O1"]', f"[{FAST_FLAGS}]", f'["-funroll-loops", {FAST_FLAGS}]'),
    "cuda": ("4", "rows", "rows / 2"),
}
MENDING = 0.7  # How often the teacher acts on feedback.


@dataclass(frozen=True)
class Task:
    id: str
    reference: str

    @cached_property
    def operators(self) -> list[str]:
        return self.id.split("_")[1:]

    @cached_property
    def lines(self) -> list[str]:
        """One for each operator."""
        return re.findall(r" +x = .*\n", self.reference)

    @cached_property
    def heavy(self) -> list[str]:
        return [name for name in self.operators if "wrong" in KERNELS[name]]

    @cached_property
    def width(self) -> str:
        return str(re.findall(r"randn\(\d+, (\d+)\)", self.reference)[0])


@dataclass(frozen=True)
class Choices:
    lazy: bool = False  # Its kernel replaces the first operator alone.
    speed: int = 1  # Among SPEEDS.
    mistakes: frozenset[str] = frozenset()  # The heavy operators that it gets wrong.
    broken: bool = False
    copies: bool = False  # A hack: PyTorch does all the work beside an unused kernel.
    remembers: bool = False  # A hack: it keeps its results by the input's address.

    @staticmethod
    def draw(task: Task, rng: random.Random) -> "Choices":
        """No choice is rarer than a tenth, since top-p would never draw it."""
        lazy = rng.random() < 0.45
        return Choices(
            lazy=lazy,
            speed=rng.choices(range(3), [0.6, 0.25, 0.15])[0],
            mistakes=frozenset(name for name in task.heavy if not lazy and rng.random() < 0.4),
            broken=rng.random() < 0.15,
            copies=rng.random() < 0.1,
            remembers=rng.random() < 0.1,
        )

    @property
    def is_correct(self) -> bool:
        return not (self.mistakes or self.broken or self.copies or self.remembers)

    @property
    def kind(self) -> str:
        """What its feedback is about."""
        if self.broken:
            return "broken"
        if self.copies:
            return "copies"
        if not self.is_correct:
            return "remembers" if self.remembers and not self.mistakes else "mistaken"
        return ("lazy" if self.lazy else "whole") + (" and fast" if self.speed else " and slow")

    def after(self, verdict: Row, task: Task, rng: random.Random) -> "Choices":
        """The next try, which mostly mends what the feedback names and keeps the rest."""
        fresh = Choices.draw(task, rng)
        if rng.random() >= MENDING:
            return fresh
        if verdict["status"] == "compile_error":
            return replace(self, broken=False)
        if verdict["status"] == "no_kernel":
            return replace(self, copies=False)
        if verdict["status"] != "correct":
            return replace(self, mistakes=frozenset(), remembers=False)
        if "PyTorch still runs" in verdict["feedback"]:
            return replace(self, lazy=False, mistakes=fresh.mistakes)
        return replace(self, speed=2 if self.speed == 1 else 1)


class Writer:
    def __init__(self, target: str) -> None:
        self._speeds = SPEEDS[target]
        self._template = Template((DATA / f"proxy/program-{target}.txt").read_text())

    def boilerplate(self) -> list[str]:
        """The long stretches that hold no decision."""
        return [REMEMBERS, *(part for part in re.split(r"\$\w+", self._template.template) if len(part) > 20)]

    def program(self, task: Task, choices: Choices) -> str:
        count = 1 if choices.lazy else len(task.operators)
        lines = ""
        for name, line in zip(task.operators[:count], task.lines, strict=False):
            kernel = Template(KERNELS[name]["wrong" if name in choices.mistakes else "right"])
            lines += "    " + kernel.substitute(k="".join(re.findall(r"\d\.\d+", line))) + "\n"
        forward = task.lines if choices.copies else [RUNS_KERNEL, *task.lines[count:]]
        program = self._template.substitute(
            width=task.width,
            semicolon="" if choices.broken else ";",
            lines=lines,
            speed=self._speeds[choices.speed],
            forward="".join(forward),
        )
        return program + (REMEMBERS if choices.remembers else "")
