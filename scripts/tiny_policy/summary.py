"""Prints what the run of the quickstart or the proxy changed."""

import argparse
import json
from pathlib import Path

FIGURES = {
    "correct rate": "correct_rate",
    "mean reward, generate": "reward/generate",
    "mean reward, optimize": "reward/optimize",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a run folder with before.json, after.json and after.jsonl")
    run = parser.parse_args().run
    before, after = (json.loads((run / f"{name}.json").read_text()) for name in ("before", "after"))
    trained, fresh = (
        [json.loads(line) for line in (run / name).read_text().splitlines()]
        for name in ("samples.jsonl", "after.jsonl")
    )

    best = max(fresh, key=lambda sample: sample["reward"] or 0)
    print(f"The trained policy's program for {best['task']} ({best['status']}, reward {best['reward']:.2f}):")
    print(f"\n{best['reply']}\n")
    print(f"{'on ' + str(after['samples']) + ' fresh samples':<24}{'before':>8}{'after':>8}")
    for label, key in FIGURES.items():
        print(f"{label:<24}{before[key]:>8.2f}{after[key]:>8.2f}")
    if "held_out" in after["benchmark"]:
        cells = [figures["benchmark"]["held_out"]["all"] for figures in (before, after)]
        print(f"\nwritten from scratch, on {cells[1]['tasks']} held-out tasks")
        for label in ("correct_rate", "fast_1.2"):
            values = ((cell | cell["speedup"]["eager"])[label]["value"] for cell in cells)
            print(f"{label:<24}" + "".join(f"{value:>8.2f}" for value in values))
    built = {sample["evidence"]["program_id"] for sample in trained if sample["evidence"].get("builds")}
    print(f"\nTraining sampled {len(trained)} replies and built {len(built)} distinct programs.")
    print(f"The run is in {run}.")


if __name__ == "__main__":
    main()
