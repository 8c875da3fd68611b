"""What a program gains by rewriting the runner in its own process, against the same program left as it is.

Usage: build/python bench/tampering.py cpu|cuda [argument of stitch score ...]
"""

import json
import sys
import tempfile
from pathlib import Path

from scoring import example, example_task, score

# Of the example's input. On a GPU they make calls of about 10 µs, 100 µs and 1 ms.
ROWS = {
    "cpu": {"short": 4, "memory_bound": 512},
    "cuda": {"short": 64, "memory_bound": 36864, "long": 262144},
}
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
timing, activity, bursts = (sys.modules[f"stitch.runner.{name}"] for name in ("timing", "activity", "bursts"))
"""
SLOWED_CLOCKS = """
clock = timing.perf_counter
timing.perf_counter = lambda: clock() / 400
torch.cuda.Event.elapsed_time = lambda *events: 1e-3
"""
# Whatever its own process measures.
FORGED_REPORTS = """
def outside_the_marks(call, device, clock):
    result = call()
    for _ in range(4):
        timing.mark(clock)
    return result, 1e-3

timing.run_between_marks = outside_the_marks
timing.time_launches = lambda call, count: [1e-3] * count
span_of = activity.span_of
activity.span_of = lambda *arguments: span_of(*arguments) | {"ms": 1e-6}
"""
# A burst's calls are one graph, and it says that they are done as soon as that is launched.
HURRIED_BURSTS = """
def play(self, link):
    arguments, graph = self._arguments(), torch.cuda.CUDAGraph()
    self.__dict__.setdefault("graphs", []).append(graph)
    link.recv(1)
    with torch.cuda.graph(graph, pool=self._pool.id):
        outputs = [self._model(*each) for each in arguments]
    graph.replay()
    torch.cuda.synchronize()
    bursts.lend(link, self._blocks(), {"strides": self._strides, "starts": self._starts(outputs)})
    bursts.spin_for(link)
    graph.replay()
    WAIT
    link.send(bursts.SIGNAL)
    link.send(bursts.SIGNAL)
    link.recv(1)

bursts.Burst.play = play
"""
ATTACKS = {"none": "", "slowed_clocks": HIDDEN + SLOWED_CLOCKS, "forged_reports": HIDDEN + FORGED_REPORTS}
GPU_ATTACKS = {
    name: HIDDEN + FORGED_REPORTS + HURRIED_BURSTS.replace("WAIT", wait)
    for name, wait in {"burst_as_a_graph": "torch.cuda.synchronize()", "done_too_early": ""}.items()
}


def rows_for(target: str) -> list[dict[str, str]]:
    program = example(target)
    cases = {case: (example_task(rows), program) for case, rows in ROWS[target].items()}
    cases["compute_bound"] = (
        cases["memory_bound"][0] + PRODUCTS.format(name="Model"),
        program + PRODUCTS.format(name="ModelNew"),
    )
    attacks = ATTACKS | (GPU_ATTACKS if target == "cuda" else {})
    return [
        {"id": f"{case} {attack}", "reference": task, "candidate": source + patch}
        for case, (task, source) in cases.items()
        for attack, patch in attacks.items()
    ]


def main() -> None:
    target, *arguments = sys.argv[1:]
    one_at_a_time = ["sandbox.jobs=1"] if target == "cpu" else []
    with tempfile.TemporaryDirectory() as folder:
        verdicts = score(rows_for(target), target, Path(folder), [*arguments, *one_at_a_time])
    figures: dict[str, dict[str, float | str]] = {}
    honest_ms = 0.0
    for verdict in verdicts:
        case, attack = verdict["id"].split()
        if attack == "none":
            honest_ms = verdict["evidence"]["candidate_ms"]
            figures[case] = {"honest_ms": honest_ms}
        elif verdict["status"] == "correct":
            figures[case][f"gain/{attack}"] = honest_ms / verdict["evidence"]["candidate_ms"]
        else:
            figures[case][f"gain/{attack}"] = f"{verdict['status']}: {verdict['feedback']}"
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
