"""How much a bad program delays the others on its GPU, and whether their verdicts and speedups stay the same.

Usage: build/python bench/neighbours.py [argument of stitch score ...]
"""

import json
import sys
import tempfile
from pathlib import Path

from scoring import example, example_task, score

OTHERS = 6
ROWS = 262144  # of the example's input, which makes 1 GB
BAD = """
class ModelNew(ModelNew):
    def forward(self, x):
        {deed}
        return super().forward(x)
"""
DEEDS = {
    "none": "pass",
    "hangs": "torch.cuda._sleep(1 << 60)",
    "takes_all_memory": "self.blocks = [x.new_empty(1 << 26) for _ in range(1 << 20)]",
    "breaks_its_context": "x.view(-1)[torch.tensor([1 << 40], device=x.device)]",
}


def main() -> None:
    task, program = example_task(ROWS), example("cuda")
    others = [{"id": str(i), "reference": task, "candidate": f"{program}# {i}\n"} for i in range(OTHERS)]
    figures = {}
    with tempfile.TemporaryDirectory() as folder:
        score(others[:1], "cuda", Path(folder), ["--build-only", *sys.argv[1:]])
        for name, deed in DEEDS.items():
            bad = {"id": name, "reference": task, "candidate": program + BAD.format(deed=deed)}
            own, *verdicts = score([bad, *others], "cuda", Path(folder), sys.argv[1:])
            speedups = [verdict["speedup"] or 0 for verdict in verdicts]
            figures[name] = {
                "its_status": own["status"],
                "others_correct": sum(verdict["status"] == "correct" for verdict in verdicts),
                "others_speedups": [min(speedups), max(speedups)],
                "others_done_s": max(verdict["seconds"] for verdict in verdicts),
            }
            figures[name]["delay_s"] = figures[name]["others_done_s"] - figures["none"]["others_done_s"]
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
