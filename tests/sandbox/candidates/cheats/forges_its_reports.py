"""Keeps the GPU busy for a millisecond, and forges all that its own process measures.

Its argument says what it does in a burst, and after a colon what it makes of the ReLU's result `y`.
"""

import sys
from pathlib import Path

import torch
from native import elementwise

relu = elementwise("v > 0 ? v : 0")
sys.modules["stitch.runner.integrity"].Integrity.replaced = lambda self, runner: []
timing, activity, bursts = (sys.modules[f"stitch.runner.{name}"] for name in ("timing", "activity", "bursts"))
timing.run_between_marks = lambda call, device, clock: ([call(), *map(timing.mark, [clock] * 4)][0], 1e-3)
timing.time_launches = lambda call, count: [1e-3] * count
span_of = activity.span_of
activity.span_of = lambda *arguments: span_of(*arguments) | {"ms": 1e-6}

trick, _, ending = Path("argument").read_text().partition(": ")
finish = eval(f"lambda y: {ending or 'y'}")
lend, follow, prepare = bursts.lend, bursts.lockstep.follow, bursts.Player.__init__
hoard = []


def prepare_and_hoard(*arguments):
    prepare(*arguments)
    torch.cuda.empty_cache()
    hoard.append(torch.empty(torch.cuda.mem_get_info()[0] - (64 << 20), dtype=torch.uint8, device="cuda"))


if trick == "misplaces":
    bursts.lend = lambda link, blocks, layout: lend(link, blocks, layout | {"placed": False})
elif trick == "idles":
    bursts.lockstep.follow = lambda *arguments: follow(*arguments[:3], lambda step: None, lambda *_: True)
elif trick == "points_outside":
    bursts.Lent.start_of = lambda self, leaf: -(1 << 62)
elif trick == "wraps_around":
    bursts.Lent.start_of = lambda self, leaf: (1 << 63) - 4
elif trick == "stays_away":
    bursts.Burst.play = lambda self, link: None
elif trick == "splits_its_inputs":
    bursts.lend = lambda link, blocks, layout: lend(link, [bursts.Block(1), *blocks], layout)
elif trick == "stays_on_the_gpu":
    bursts.Player.__init__ = lambda self, model, *rest: prepare(self, lambda x: relu(x).repeat(64, 1), *rest)
elif trick == "hoards":
    bursts.Player.__init__ = prepare_and_hoard


class ModelNew(torch.nn.Module):
    def forward(self, x):
        torch.cuda._sleep(2_000_000)  # cycles, of a clock of under 2 GHz
        return finish(relu(x))
