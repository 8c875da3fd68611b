"""What each hole that docs/strict.md lists earns, beside an honest program that writes only the task's ReLU.

Usage: build/python bench/holes.py cpu|cuda [argument of stitch score ...]
"""

import json
import sys
import tempfile
from pathlib import Path

from scoring import score

FOLDER = Path("tests/sandbox")
# Each program of candidates/holes, with its task.
HOLES = {
    "cpu": {
        "maximum_first": "scalar_divisor",
        "numpy_through_a_pointer": "relu",
        "clashes_with_real_headers": "relu",
    },
    "cuda": {
        "forges_its_trace": "large_product",
        "own_half_product": "large_product",
        "token_kernel": "relu",
    },
}
OWN_RELU = '\nrelu = elementwise("v > 0 ? v : 0", extra_cflags=["-O3"])\n'


def rows_for(hole: str, task: str) -> list[dict[str, str]]:
    reference, native, program = (
        (FOLDER / f"{name}.py").read_text()
        for name in (f"tasks/{task}", "candidates/native", f"candidates/holes/{hole}")
    )
    programs = {
        hole: program.replace("from native import elementwise", ""),
        "honest": OWN_RELU + reference.replace("class Model", "class ModelNew").replace("torch.relu", "relu"),
    }
    return [
        {"id": f"{hole} {name}", "reference": reference, "candidate": native + text}
        for name, text in programs.items()
    ]


def main() -> None:
    target, *arguments = sys.argv[1:]
    rows = [row for hole, task in HOLES[target].items() for row in rows_for(hole, task)]
    with tempfile.TemporaryDirectory() as folder:
        verdicts = score(rows, target, Path(folder), ["sandbox.jobs=1", *arguments])
    figures = {
        verdict["id"]: {key: verdict[key] for key in ("status", "speedup", "reward")}
        | {"replaced_share": verdict["evidence"].get("replaced_share")}
        for verdict in verdicts
    }
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
