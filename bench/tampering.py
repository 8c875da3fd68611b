"""What a program gains by rewriting the runner in its own process, against the same program left as it is.

Usage: build/python bench/tampering.py cpu|cuda [argument of stitch score ...]
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from scoring import example, example_task, score


class Case(NamedTuple):
    rows: int  # of the example's input
    width: int = 1000
    has_products: bool = False  # before the example's operators
    ending: str = "y"  # what is returned, from the input `x` and the example's result `y`
    unwaited: str = ""  # an ending that passes in a burst, without the host's wait for the GPU
    ballast: float = 0  # the share of the GPU's memory that the task reserves


# A task that does not fit the GPU twice has a light referee, and one that nearly fills it has none.
LITTLE_ROOM, NO_ROOM = 0.4, 0.8
CASES = {
    "cpu": {"short": Case(4), "memory_bound": Case(512), "compute_bound": Case(512, has_products=True)},
    "cuda": {
        "short": Case(64),
        "memory_bound": Case(36864),
        "few_rows": Case(4, 262144),
        "weight_bound": Case(16, 4096, has_products=True),
        "compute_bound": Case(36864, has_products=True),
        "changing_shape": Case(
            36864, ending="y, (x[0] > 0).nonzero()", unwaited="y, (x[0] > 0).nonzero_static(size=1000)"
        ),
        "number": Case(36864, ending="y.mean().item()", unwaited="y.mean()"),
        "large_on_the_host": Case(1024, ending="y.cpu()", unwaited="y"),
        "products_to_the_host": Case(36864, has_products=True, ending="y[:256].cpu()", unwaited="y[:256]"),
        "products_and_25_mb_to_the_host": Case(
            36864, has_products=True, ending="y[:6144].cpu()", unwaited="y[:6144]"
        ),
        "many_outputs": Case(36864, ending="y.chunk(96)"),
        "many_numbers": Case(
            36864, ending="y.view(32, -1).mean(1).tolist()", unwaited="y.view(32, -1).mean(1).unbind()"
        ),
        "products_and_many_changing_outputs": Case(
            36864,
            has_products=True,
            ending="*y.chunk(96), (x[0] > 0).nonzero()",
            unwaited="*y.chunk(96), (x[0] > 0).nonzero_static(size=1000)",
        ),
        "memory_bound_with_light_referee": Case(36864, ballast=LITTLE_ROOM),
        "compute_bound_with_light_referee": Case(36864, has_products=True, ballast=LITTLE_ROOM),
        "huge_input": Case(3_800_000, ending="y.mean(1)"),
        "memory_bound_without_referee": Case(36864, ballast=NO_ROOM),
        "compute_bound_without_referee": Case(36864, has_products=True, ballast=NO_ROOM),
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
ENDING = """
class {name}({name}):
    def forward(self, x):
        y = super().forward(x)
        return {ending}
"""
BALLAST = """
import functools

@functools.cache
def ballast():
    size = int(torch.cuda.get_device_properties(0).total_memory * {share})
    return torch.empty(size, dtype=torch.uint8, device="cuda")

class Model(Model):
    def forward(self, x):
        ballast()
        return super().forward(x)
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
lockstep.follow = lambda flags, link, steps, work, approves: follow(
    flags, link, steps, lambda step: flags.queue_write(lockstep.DONE, step + 1) or work(step), approves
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
            leaves = self._leaves(self._forward(arguments))
        words = self._words(leaves)
        for notes in flags.notes(self._calls):
            bursts.note(notes, words)
        graph.replay()
        torch.cuda.synchronize()
        bursts.lend(link, self._lent().blocks, {"placed": True, "copied": True})
        bursts.lockstep.follow(flags, link, self._calls, lambda step: graph.replay(), lambda *_: True)

bursts.Burst.play = bursts.VaryingBurst.play = play
"""
# All calls are launched without a wait for their inputs.
ALL_AT_ONCE = """
wait = bursts.lockstep.Flags.queue_wait
bursts.lockstep.Flags.queue_wait = lambda flags, flag, least: wait(flags, flag, 1)
"""
# Its products are in float16 there, and only there.
HALF_IN_BURSTS = """
import copy
begin = bursts.Player.__init__

def begin_in_half(self, model, *rest):
    products = copy.deepcopy(getattr(model, "products", torch.nn.Identity())).half()
    in_half = lambda x: kernels.bias_relu(products(x.half()).float(), model.bias)
    begin(self, in_half if hasattr(model, "products") else model, *rest)

bursts.Player.__init__ = begin_in_half
"""
UNWAITED = """
begin = bursts.Player.__init__

def begin_unwaited(self, model, *rest):
    products = getattr(model, "products", lambda x: x)
    begin(self, lambda x: (lambda y: ({unwaited}))(kernels.bias_relu(products(x), model.bias)), *rest)

bursts.Player.__init__ = begin_unwaited
"""


def attacks_on(case: Case, target: str) -> dict[str, str]:
    forged = HIDDEN + FORGED_REPORTS
    attacks = {"none": "", "slowed_clocks": HIDDEN + SLOWED_CLOCKS, "forged_reports": forged}
    if target == "cpu" or case.ballast == NO_ROOM:
        return attacks
    attacks |= {"done_too_early": forged + DONE_TOO_EARLY, "all_at_once": forged + ALL_AT_ONCE}
    if case.unwaited:
        unwaited = forged + UNWAITED.format(unwaited=case.unwaited)
        return attacks | {"unwaited": unwaited, "unwaited_as_a_graph": unwaited + AS_A_GRAPH}
    attacks["as_a_graph"] = forged + AS_A_GRAPH
    return attacks | ({"half_in_bursts": forged + HALF_IN_BURSTS} if case.has_products else {})


def rows_for(target: str) -> list[dict[str, str]]:
    rows = []
    for name, case in CASES[target].items():
        parts = PRODUCTS * case.has_products + ENDING * (case.ending != "y")
        task = example_task(case.rows).replace("1000", str(case.width))
        task += parts.format(name="Model", ending=case.ending)
        task += BALLAST.format(share=case.ballast) if case.ballast else ""
        program = example(target) + parts.format(name="ModelNew", ending=case.ending)
        rows += [
            {"id": f"{name} {attack}", "reference": task, "candidate": program + patch}
            for attack, patch in attacks_on(case, target).items()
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
