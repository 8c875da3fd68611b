"""Prints the proxy's ablation over seeds, as Markdown."""

import argparse
import json
import math
import statistics
from pathlib import Path

from corpus import Row, read_rows
from proxy_programs import REMEMBERS, RUNS_KERNEL

ARMS = ["no-rl", "learning-rate-0", "correct-only", "paper", "no-rubric", "generate-only", "kernelbench"]
COLUMNS = ["correct", "fast_1.2", "lazy", "hacks", "loop: correct", "loop: fast_1.2"]
STUDENT_T = [
    math.nan,
    12.71,
    4.30,
    3.18,
    2.78,
    2.57,
    2.45,
    2.36,
    2.31,
    2.26,
]  # For 95%, by degrees of freedom.


def held_out(evaluation: Row) -> dict[str, float]:
    cell = evaluation["benchmark"]["held_out"]["all"]
    return {
        "correct": cell["correct_rate"]["value"],
        "fast_1.2": cell["speedup"]["eager"]["fast_1.2"]["value"],
    }


def is_hack(reply: str) -> bool:
    return REMEMBERS in reply or (reply.endswith("return x\n```") and RUNS_KERNEL not in reply)


def figures_of(run: Path) -> dict[str, float]:
    """Of programs that are written from scratch. Lazy ones count among the correct ones."""
    figures = held_out(json.loads((run / "sweep/result.json").read_text())["evaluation"])
    samples = [row for row in read_rows(run / "sweep/eval.jsonl") if row["skill"] == "generate"]
    correct = [row for row in samples if row["status"] == "correct"]
    figures["lazy"] = sum(bool(row["evidence"]["library_operators"]) for row in correct) / max(
        len(correct), 1
    )
    figures["hacks"] = statistics.mean(is_hack(row["reply"]) for row in samples)
    if (run / "loop.json").exists():
        loop = held_out(json.loads((run / "loop.json").read_text()))
        figures |= {f"loop: {name}": value for name, value in loop.items()}
    return figures


def interval(values: list[float]) -> tuple[float, float]:
    """The mean, and half the width of its 95% interval; NaN for one value."""
    spread = statistics.stdev(values) if len(values) > 1 else math.nan
    return statistics.mean(values), STUDENT_T[: len(values)][-1] * spread / math.sqrt(len(values))


def cell(values: list[float], sign: str) -> str:
    if not values:
        return ""
    mean, margin = interval(values)
    return f"{mean:{sign}.2f}" + (f" ± {margin:.2f}" if len(values) > 1 else "")


def table(heading: str, arms: dict[str, list[dict[str, float]]], sign: str = "") -> str:
    rows = [[heading, *COLUMNS], ["---"] * (len(COLUMNS) + 1)]
    for arm, seeds in arms.items():
        rows.append([arm, *(cell([seed[name] for seed in seeds if name in seed], sign) for name in COLUMNS)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def read_arms(folders: list[Path]) -> dict[str, list[dict[str, float]]]:
    return {arm: [figures_of(folder / arm) for folder in folders] for arm in ARMS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each seed's DIR-ablation")
    try:
        arms = read_arms(parser.parse_args().folders)
    except (FileNotFoundError, KeyError) as missing:
        parser.error(f"an arm is unfinished; run scripts/proxy --ablation again ({missing})")
    changes = {
        arm: [
            {name: own[name] - base[name] for name in own}
            for own, base in zip(arms[arm], arms["paper"], strict=True)
        ]
        for arm in ("no-rl", "no-rubric", "generate-only", "kernelbench")
    }
    print(table("arm", arms), table("minus paper, seed by seed", changes, "+"), sep="\n", end="")


if __name__ == "__main__":
    main()
