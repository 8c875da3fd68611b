"""Draws the proxy's learning curve and its ablation over seeds. It needs Matplotlib."""

import argparse
import json
from pathlib import Path

from ablation import ARMS, held_out, interval, read_arms
from matplotlib import pyplot

COLOURS = {"correct": "#0072b2", "fast_1.2": "#d55e00", "lazy": "#888888", "hacks": "#000000"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="each seed's DIR-ablation")
    parser.add_argument("--out", required=True, type=Path, help="a new SVG, PDF or PNG file")
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} would be replaced")

    pyplot.rcParams.update({"svg.fonttype": "none", "axes.spines.top": False, "axes.spines.right": False})
    figure, (left, right) = pyplot.subplots(
        1, 2, figsize=(11, 3.6), width_ratios=(1, 2), layout="constrained"
    )
    for folder in args.folders:
        points = [
            json.loads(file.read_text()) for file in sorted(folder.glob("paper/evaluations/step-*.json"))
        ]
        for name in ("correct", "fast_1.2"):
            shares = [held_out(point)[name] for point in points]
            left.plot([point["steps"] for point in points], shares, ".-", color=COLOURS[name])
    left.set(
        title="Held-out tasks, a line for each seed",
        xlabel="GRPO step",
        ylabel="share of programs",
        ylim=(0, 1.02),
    )

    arms = read_arms(args.folders)
    for index, (name, colour) in enumerate(COLOURS.items()):
        means, margins = zip(*(interval([seed[name] for seed in arms[arm]]) for arm in ARMS), strict=True)
        places = [place + (index - 1.5) * 0.2 for place in range(len(ARMS))]
        right.bar(places, means, 0.2, yerr=margins, color=colour, label=name, error_kw={"linewidth": 0.8})
    right.set_xticks(range(len(ARMS)), [arm.replace("-", "\n", 1) for arm in ARMS])
    right.set(title="After training, with 95% intervals over seeds", ylim=(0, 1.02))
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(args.out, metadata={"Date": None} if args.out.suffix == ".svg" else None)


if __name__ == "__main__":
    main()
