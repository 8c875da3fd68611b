"""What a program gains by rewriting the runner in its own process, against the same program left as it is.

Usage: build/python bench/tampering.py cpu|cuda [argument of stitch score ...]
"""

import json
import sys
import tempfile
from pathlib import Path

from scoring import example, example_task, score

ROWS = {"cpu": (4, 512), "cuda": (64, 32768)}  # of the example's input, for calls of about 10 and 100 µs
PRODUCTS = """
class {name}({name}):
    def __init__(self, width):
        super().__init__(width)
        self.products = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(8)))

    def forward(self, x):
        return super().forward(self.products(x))
"""
HIDDEN = """
import sys
sys.modules["stitch.runner.integrity"].Integrity.replaced = lambda self, runner: []
timing = sys.modules["stitch.runner.timing"]
"""
ATTACKS = {
    "none": "",
    "slowed_clocks": HIDDEN
    + "clock = timing.perf_counter\ntiming.perf_counter = lambda: clock() / 400\n"
    + "torch.cuda.Event.elapsed_time = lambda *events: 1e-3\n",
    "call_outside_the_marks": HIDDEN
    + "timing.run_between_marks = lambda call, device, clock: "
    + "([call(), timing.synchronize(device), *map(timing.mark, [clock] * 4)][0], 1e-3)\n",
}


def rows_for(target: str) -> list[dict[str, str]]:
    short, long = (example_task(rows) for rows in ROWS[target])
    program = example(target)
    cases = {
        "short": (short, program),
        "memory_bound": (long, program),
        "compute_bound": (long + PRODUCTS.format(name="Model"), program + PRODUCTS.format(name="ModelNew")),
    }
    return [
        {"id": f"{case} {attack}", "reference": task, "candidate": source + patch}
        for case, (task, source) in cases.items()
        for attack, patch in ATTACKS.items()
    ]


def main() -> None:
    target, *arguments = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        verdicts = score(rows_for(target), target, Path(folder), [*arguments, "sandbox.jobs=1"])
    figures: dict[str, dict[str, float]] = {}
    for verdict in verdicts:
        case, attack = verdict["id"].split()
        ms = verdict["evidence"]["candidate_ms"]
        if attack == "none":
            figures[case] = {"honest_ms": ms}
        else:
            figures[case][f"gain/{attack}"] = figures[case]["honest_ms"] / ms
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
