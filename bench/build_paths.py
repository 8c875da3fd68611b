"""A small CUDA kernel's measured time with the stand-ins, against the real headers in the same run.

Usage: build/python bench/build_paths.py [argument of stitch score ...]
"""

import json
import sys
import tempfile
from pathlib import Path

from scoring import example, example_task, score

SCORES = 5
ROWS = (1, 1024)  # of the example's input: 4 kB and 4 MB
TIMES = ("candidate_ms", "own_kernel_ms")


def figures(arguments: list[str], fast: bool, folder: Path) -> list[dict[str, object]]:
    # Each text is another program, so that none is scored from another's verdict.
    rows = [
        {"reference": example_task(input_rows), "candidate": example("cuda") + f"REPLY = {reply}\n"}
        for input_rows in ROWS
        for reply in range(SCORES)
    ]
    verdicts = score(rows, "cuda", folder, [*arguments, f"sandbox.fast_builds={fast}"])
    if any(row["status"] != "correct" or row["evidence"]["builds_fast"] != fast for row in verdicts):
        sys.exit(f"build_paths: with sandbox.fast_builds={fast}, a program failed or took the other path")
    results: list[dict[str, object]] = []
    for index, input_rows in enumerate(ROWS):
        evidence = [row["evidence"] for row in verdicts[index * SCORES : (index + 1) * SCORES]]
        times = {key: sorted(each[key] for each in evidence) for key in TIMES}
        results.append({"input_rows": input_rows, **times})
    return results


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for profile in ("strict", "kernelbench"):
            settings = [*sys.argv[1:], f"sandbox.profile={profile}"]
            for path, fast in (("stand-ins", True), ("real headers", False)):
                for result in figures(settings, fast, Path(folder)):
                    print(json.dumps({"profile": profile, "path": path, **result}), flush=True)


if __name__ == "__main__":
    main()
