"""The wall time of scoring groups of right programs under `strict`, against `kernelbench` in turn with it.

Usage: build/python bench/profile_cost.py cpu|cuda [argument of stitch score ...]
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from scoring import example, example_task, score

GROUPS, REPLIES, REPEATS = 2, 8, 5
ROWS = (1024, 16384)  # of the example's input: 4 and 64 MB


def figures(target: str, arguments: list[str], input_rows: int, folder: Path) -> dict[str, object]:
    task = example_task(input_rows)
    # Each text is another task or program, so that none is scored from another's verdict.
    rows = [
        {"reference": task + "\n" * group, "candidate": example(target) + f"REPLY = {reply}\n"}
        for group in range(GROUPS)
        for reply in range(REPLIES)
    ]
    score(rows[:1], target, folder, arguments)  # fills the build cache
    seconds: dict[str, list[float]] = {"strict": [], "kernelbench": []}
    for _ in range(REPEATS):
        for profile, times in seconds.items():
            start = time.perf_counter()
            verdicts = score(rows, target, folder, [*arguments, f"sandbox.profile={profile}"])
            times.append(round(time.perf_counter() - start, 2))
            if (statuses := {verdict["status"] for verdict in verdicts}) != {"correct"}:
                sys.exit(f"profile_cost: under {profile}, right programs were scored as {sorted(statuses)}")
    ratio = median(seconds["strict"]) / median(seconds["kernelbench"])
    return {"input_rows": input_rows, "seconds": seconds, "ratio_of_medians": ratio}


def main() -> None:
    target, *arguments = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        for input_rows in ROWS:
            print(json.dumps(figures(target, arguments, input_rows, Path(folder))), flush=True)


if __name__ == "__main__":
    main()
