"""The referee's side of a burst, which `bursts` describes."""

import json
import socket
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy
import torch

from stitch.runner import lockstep, tensors, timing
from stitch.runner.burst_data import ALIGNMENT, Kind, Leaves
from stitch.runner.channel import Message
from stitch.runner.shared_memory import ForgeryError, borrow

LEAST_SAMPLE = 16  # elements of an output
IDLE_CALLS = 5
OUTPUT_S = 2e-5  # The candidate's host may need so long to queue the copy of one.

Places = Callable[[], torch.Tensor]  # of the secret bytes of a call's outputs


def secret_places(leaf: torch.Tensor, count: int, random: numpy.random.Generator) -> numpy.ndarray:
    if leaf.numel() <= count:
        return numpy.arange(leaf.numel())
    places = random.integers(leaf.numel(), size=count)
    if leaf.is_floating_point():  # Chance alone would miss the few elements of a sparse output.
        places[0] = int(tensors.bits(leaf).argmax())
    return places


def expectation(leaves: Leaves, sample: Message) -> Message:
    """The results that a call must have, with the secret `places` of their sample.

    Those are text, as the actual sample is, since a message may hold no more values than a call's results.
    """
    random = numpy.random.default_rng(sample["seed"])
    count = max(sample["count"] // max(len(leaves), 1), LEAST_SAMPLE)
    places = {name: secret_places(leaf, count, random) for name, leaf in leaves.items()}
    return {
        "structure": "",
        "outputs": [tensors.describe(*item) for item in leaves.items()],
        "norms": tensors.norms(leaves),
        "sample": {
            name: tensors.as_numbers(tensors.take(leaf, torch.from_numpy(places[name]).to(leaf.device)))
            for name, leaf in leaves.items()
        },
        "places": json.dumps({name: each.tolist() for name, each in places.items()}),
    }


class Check:
    """The secret elements of one output."""

    def __init__(self, layout: Message, places: list[int]) -> None:
        self.name, self.dtype = layout["name"], getattr(torch, layout["dtype"])
        width = self.dtype.itemsize
        self.size = len(places) * width
        elements, self.within = numpy.indices((len(places), width)).reshape(2, -1)
        indices = (
            numpy.unravel_index(numpy.array(places)[elements], layout["shape"]) if layout["shape"] else ()
        )
        # A row for each byte. Times the output's start and strides, it gives the start of the byte's element.
        self.factors = numpy.stack([numpy.ones(self.size, numpy.int64), *(width * i for i in indices)], 1)


def checks_of(expected: Message) -> list[Check]:
    places = json.loads(expected["places"])
    return [Check(layout, places[layout["name"]]) for layout in expected["outputs"]]


def words_in(checks: list[Check]) -> int:
    return sum(check.factors.shape[1] for check in checks)


def noted_places(checks: list[Check], words: torch.Tensor, size: int) -> Places:
    """By the `words` that the candidate will have noted. Whatever they are, all lie below `size`."""
    most = max((check.factors.shape[1] for check in checks), default=0)
    within = numpy.zeros(sum(check.size for check in checks), numpy.int64)
    factors, which = numpy.zeros((2, len(within), most), numpy.int64)
    row = word = 0
    for check in checks:
        rows, count = slice(row, row + check.size), check.factors.shape[1]
        within[rows], factors[rows, :count] = check.within, check.factors
        which[rows, :count] = range(word, word + count)
        row, word = rows.stop, word + count
    chosen, times, plus = (torch.from_numpy(each).to(words.device) for each in (which, factors, within))
    return lambda: words.take(chosen).mul_(times).sum(1).add_(plus).remainder_(size)


def read(checks: list[Check], sample: torch.Tensor) -> Message:
    parts = sample.cpu().split([check.size for check in checks])
    return {
        x.name: tensors.as_numbers(part.clone().view(x.dtype)) for x, part in zip(checks, parts, strict=True)
    }


class Steps:
    """The referee's work around each call."""

    def __init__(self, secrets: list[torch.Tensor], memory: torch.Tensor, places: list[Places]) -> None:
        self._secrets, self._memory, self._places = secrets, memory, places
        self._write(torch.zeros(ALIGNMENT, dtype=torch.uint8, device="cuda"))  # These load the kernels.
        self.samples = [memory.take(each()) for each in places]
        torch.cuda.synchronize()

    def reveal(self, call: int) -> None:
        self._write(self._secrets[call])

    def gather(self, call: int) -> None:
        torch.take(self._memory, self._places[call](), out=self.samples[call])

    def _write(self, values: torch.Tensor) -> None:
        # By a kernel, since a copy engine would run beside the candidate's kernels.
        torch.bitwise_or(values.view(torch.int64), 0, out=self._memory[: len(values)].view(torch.int64))
        timing.flush_cache()


def overhead_ms(secret: torch.Tensor, count: int, varies: bool) -> float:
    """What the referee's own work adds to a call with these inputs, and so many sampled elements."""
    memory = torch.zeros_like(secret)
    checks = checks_of(expectation({"": memory.view(torch.int32)}, {"seed": 0, "count": count}))
    with lockstep.new_flags(None, words_in(checks)) as flags:
        flags.notes(1)[0, : words_in(checks)] = 0, 1  # its start and its stride
        places = noted_places(checks, flags.notes_on_gpu(1)[0], len(memory))
        steps = Steps([secret] * IDLE_CALLS, memory, [places if varies else known(places())] * IDLE_CALLS)
        return median(lockstep.lead(flags, None, IDLE_CALLS, steps.reveal, steps.gather))


def collecting_ms(output: object, kind: Kind) -> float:
    """What a candidate's runner spends on an output. The GPU stands idle for that if the call has waited."""
    return median(timing.time_launches(partial(kind.leaves_on_gpu, output), IDLE_CALLS))


def known(places: torch.Tensor) -> Places:
    return lambda: places


def time_burst(
    link: socket.socket, secrets: list[torch.Tensor], expected: list[Message], varies: bool
) -> Message | None:
    """A call's milliseconds, the expected results and the actual samples; None if those were misplaced.

    Each call has a block of inputs among the `secrets`, and an expectation.
    """
    checks, calls = list(map(checks_of, expected)), len(secrets)
    with lockstep.new_flags(link, calls * max(map(words_in, checks))) as flags:
        memory, layout = borrow(link)
        if (
            len(secrets[0]) > layout["sizes"][0]
        ):  # One block that was lent many times would be quicker to write.
            raise ForgeryError("its inputs lie outside its first block")
        if layout.get("placed") is not True:
            return None
        places = list(map(partial(noted_places, size=len(memory)), checks, flags.notes_on_gpu(calls)))
        steps = Steps(secrets, memory, places if varies else [known(each()) for each in places])
        times = lockstep.lead(flags, link, calls, steps.reveal, steps.gather, len(checks[0]) * OUTPUT_S)
    if not times:
        return None
    results = [
        {"expected": wanted, "sample": json.dumps(read(each, sample))}
        for wanted, each, sample in zip(expected, checks, steps.samples, strict=True)
    ]
    return {"ms": median(times), "copied": layout.get("copied") is True, "calls": results}
