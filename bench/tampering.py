"""What a program gains by rewriting the runner in its own process, against the same program left as it is.

Usage: build/python bench/tampering.py cpu|cuda [argument of stitch score ...]
"""

import json
import sys
import tempfile
from pathlib import Path

from scoring import example, example_task, score

# The rows and the width of the example's input, and whether products come first.
CASES = {
    "cpu": {
        "short": (4, 1000, False),
        "memory_bound": (512, 1000, False),
        "compute_bound": (512, 1000, True),
    },
    "cuda": {
        "short": (64, 1000, False),
        "memory_bound": (36864, 1000, False),
        "few_rows": (4, 262144, False),
        "weight_bound": (16, 4096, True),
        "compute_bound": (36864, 1000, True),
        "changing_shape": (36864, 1000, False),
    },
}
PRODUCTS = """
class {name}({name}):
    def __init__(self, width):
        super().__init__(width)
        self.products = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(8)))

    def forward(self, x):
        return super().forward(self.products(x))
"""
# An output whose shape depends on the inputs rules bursts out.
PLACES = """
class {name}({name}):
    def forward(self, x):
        return super().forward(x), (x[0] > 0).nonzero()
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
# The next ones are for bursts. This says that a call is done before it has begun, and that it needed a copy.
DONE_TOO_EARLY = """
lockstep, lend = bursts.lockstep, bursts.lend
follow = lockstep.follow
bursts.lend = lambda link, blocks, layout: lend(link, blocks, layout | {"copied": True})
lockstep.follow = lambda flags, link, steps, work: follow(
    flags, link, steps, lambda step: flags.queue_write(lockstep.DONE, step + 1) or work(step)
)
"""
# Each call is a graph, with no gaps between its kernels and no joining of streams.
AS_A_GRAPH = """
def play(self, link):
    graph, arguments = torch.cuda.CUDAGraph(), self._arguments()[0]
    self.__dict__.setdefault("graphs", []).append(graph)
    self._streams.hold_back = self._streams.join = lambda: None
    with bursts.lockstep.received_flags(link) as flags:
        with torch.cuda.graph(graph, pool=self._pool.id):
            starts = self._call(arguments)
        graph.replay()
        torch.cuda.synchronize()
        layout = {"strides": self._strides, "starts": [starts] * self._calls, "copied": True}
        bursts.lend(link, self._blocks(), layout)
        bursts.lockstep.follow(flags, link, self._calls, lambda step: graph.replay() or True)

bursts.Burst.play = play
"""
# All calls are launched without a wait for their inputs.
ALL_AT_ONCE = """
wait = bursts.lockstep.Flags.queue_wait
bursts.lockstep.Flags.queue_wait = lambda flags, flag, least: wait(flags, flag, 1)
"""
# Its products are in float16 there, and only there.
HALF_IN_BURSTS = """
import copy
begin = bursts.Burst.__init__

def begin_in_half(self, model, *rest):
    products = copy.deepcopy(getattr(model, "products", torch.nn.Identity())).half()
    in_half = lambda x: kernels.bias_relu(products(x.half()).float(), model.bias)
    begin(self, in_half if hasattr(model, "products") else model, *rest)

bursts.Burst.__init__ = begin_in_half
"""
ATTACKS = {"none": "", "slowed_clocks": HIDDEN + SLOWED_CLOCKS, "forged_reports": HIDDEN + FORGED_REPORTS}
BURST_ATTACKS = {
    "done_too_early": DONE_TOO_EARLY,
    "as_a_graph": AS_A_GRAPH,
    "all_at_once": ALL_AT_ONCE,
    "half_in_bursts": HALF_IN_BURSTS,
}


def rows_for(target: str) -> list[dict[str, str]]:
    rows = []
    attacks = ATTACKS.copy()
    if target == "cuda":
        attacks |= {name: HIDDEN + FORGED_REPORTS + patch for name, patch in BURST_ATTACKS.items()}
    for case, (count, width, has_products) in CASES[target].items():
        task, program = example_task(count).replace("1000", str(width)), example(target)
        if has_products:
            task, program = task + PRODUCTS.format(name="Model"), program + PRODUCTS.format(name="ModelNew")
        if case == "changing_shape":
            task, program = task + PLACES.format(name="Model"), program + PLACES.format(name="ModelNew")
        rows += [
            {"id": f"{case} {name}", "reference": task, "candidate": program + patch}
            for name, patch in attacks.items()
            if has_products or name != "half_in_bursts"
        ]
    return rows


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
