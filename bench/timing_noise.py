"""How much one program's speedup varies while builds fill the cores, against the same scores without them.

Usage: build/python bench/timing_noise.py cpu|cuda [argument of stitch score ...]
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import fmean, stdev

from scoring import example, example_task, score

SCORES = 20
ROWS = {"cpu": 32, "cuda": 16384}  # of the example's input, for calls of over 100 microseconds
# The library's product takes the host longest to launch, and so suffers most from a busy one.
AFTER_A_PRODUCT = """
class {name}({name}):
    def __init__(self, width):
        super().__init__(width)
        self.product = torch.nn.Linear(width, width, bias=False)

    def forward(self, x):
        return super().forward(self.product(x))
"""


def figures(target: str, arguments: list[str], builds_a_score: int) -> dict[str, float]:
    task = example("task")
    timed_task = example_task(ROWS[target]) + AFTER_A_PRODUCT.format(name="Model")
    program = example(target)
    timed_program = program + AFTER_A_PRODUCT.format(name="ModelNew")
    rows = []
    for repeat in range(SCORES):
        # Each text is another task, so the reference is timed anew too.
        rows.append({"id": "timed", "reference": timed_task + "\n" * repeat, "candidate": timed_program})
        for build in range(builds_a_score):
            renamed = program.replace("bias_relu", f"bias_relu_{repeat}_{build}")
            rows.append({"id": "load", "reference": task, "candidate": renamed + "raise SystemExit\n"})
    with tempfile.TemporaryDirectory() as folder:
        timed = [row for row in score(rows, target, Path(folder), arguments) if row["id"] == "timed"]
    speedups = [row["speedup"] for row in timed]
    return {
        "candidate_ms": fmean(row["evidence"]["candidate_ms"] for row in timed),
        "speedup": fmean(speedups),
        "variation": stdev(speedups) / fmean(speedups),
    }


def main() -> None:
    target, *arguments = sys.argv[1:]
    cores = len(os.sched_getaffinity(0))
    alone = figures(target, [*arguments, "sandbox.jobs=1"], 0)
    print(
        json.dumps({"cores": cores, "alone": alone, "beside_builds": figures(target, arguments, cores - 1)})
    )


if __name__ == "__main__":
    main()
