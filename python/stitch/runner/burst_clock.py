"""The referee's side of a burst, which `bursts` describes."""

import socket
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy
import torch

from stitch.runner import lockstep, tensors, timing
from stitch.runner.bursts import ALIGNMENT, Slots, leaves_on_gpu
from stitch.runner.channel import Message
from stitch.runner.inputs import Inputs
from stitch.runner.shared_memory import ForgeryError, borrow, distrusting

LEAST_SAMPLE = 16  # elements of an output
IDLE_CALLS = 5

Places = Callable[[], torch.Tensor]  # of the secret bytes of a call's outputs


class Check:
    """The secret elements of one output."""

    def __init__(self, name: str, leaf: torch.Tensor, count: int, random: numpy.random.Generator) -> None:
        self.name, self.dtype = name, leaf.dtype
        places = numpy.arange(min(count, leaf.numel()))
        if leaf.numel() > count:
            places = random.integers(leaf.numel(), size=count)
            if leaf.is_floating_point():  # Chance alone would miss the few elements of a sparse output.
                places[0] = int(tensors.bits(leaf).argmax())
        self.expected = tensors.take(leaf, torch.from_numpy(places).to(leaf.device)).cpu()
        width = leaf.element_size()
        self.size = len(places) * width
        elements, self.within = numpy.indices((len(places), width)).reshape(2, -1)
        indices = numpy.unravel_index(places[elements], tuple(leaf.shape)) if leaf.dim() else ()
        # A row for each byte. Times the output's start and strides, it gives the start of the byte's element.
        self.factors = numpy.stack([numpy.ones(self.size, numpy.int64), *(width * i for i in indices)], 1)

    def offsets(self, start: int, strides: list[int]) -> numpy.ndarray:
        """Of their bytes, in an output that lies so."""
        return numpy.ravel(self.factors @ numpy.array([start, *strides], numpy.int64) + self.within)


def offsets_of(checks: list[Check], starts: list[int], strides: dict[str, list[int]]) -> numpy.ndarray:
    return numpy.concatenate(
        [x.offsets(start, strides[x.name]) for x, start in zip(checks, starts, strict=True)]
    )


def words_in(checks: list[Check]) -> int:
    return sum(check.factors.shape[1] for check in checks)


def noted_places(checks: list[Check], words: torch.Tensor, size: int) -> Places:
    """By the `words` that a VaryingBurst will have written. Whatever they are, all lie below `size`."""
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


def overhead_ms(inputs: Inputs, count: int, varies: bool) -> float:
    """What the referee's own work adds to a call of a burst."""
    slots = Slots(inputs.tensors)
    secret, memory = torch.zeros(2, slots.size, dtype=torch.uint8, device="cuda")
    slots.fill(secret, inputs.tensors)
    checks = [Check("", memory.view(torch.int32), count, numpy.random.default_rng(0))]
    with lockstep.new_flags(None, words_in(checks)) as flags:
        flags.notes(1)[0, : words_in(checks)] = 0, 1  # its start and its stride
        places = noted_places(checks, flags.notes_on_gpu(1)[0], slots.size)
        steps = Steps([secret] * IDLE_CALLS, memory, [places if varies else known(places())] * IDLE_CALLS)
        return median(lockstep.lead(flags, None, IDLE_CALLS, steps.reveal, steps.gather))


def collecting_ms(output: object) -> float:
    """What a candidate's runner spends on an output. The GPU stands idle for that if the call has waited."""
    return median(timing.time_launches(partial(leaves_on_gpu, output, True), IDLE_CALLS))


def known(places: torch.Tensor) -> Places:
    return lambda: places


class BurstClock:
    """Add each call, and then time them. The candidate plays a VaryingBurst if the task's output `varies`."""

    def __init__(self, varies: bool, waits: bool) -> None:
        self._varies, self._waits = varies, waits
        self._secrets: list[torch.Tensor] = []
        self._checks: list[list[Check]] = []
        self._results: list[Message] = []

    def add(self, inputs: Inputs, forward: Callable[[], object], sample: Message) -> None:
        slots = Slots(inputs.tensors)
        self._secrets.append(torch.empty(slots.size, dtype=torch.uint8, device="cuda"))
        slots.fill(self._secrets[-1], inputs.tensors)
        leaves = leaves_on_gpu(forward(), self._waits)
        random = numpy.random.default_rng(sample["seed"])
        count = max(sample["count"] // max(len(leaves), 1), LEAST_SAMPLE)
        self._checks.append([Check(name, leaf, count, random) for name, leaf in leaves.items()])
        self._results.append(
            {
                "structure": "",
                "outputs": [tensors.describe(*item) for item in leaves.items()],
                "norms": tensors.norms(leaves),
                "sample": {check.name: tensors.as_numbers(check.expected) for check in self._checks[-1]},
            }
        )

    def time(self, link: socket.socket) -> Message | None:
        """A call's milliseconds, and the expected and actual results; None if those were misplaced."""
        calls = len(self._checks)
        with lockstep.new_flags(link, self._varies * calls * max(map(words_in, self._checks))) as flags:
            memory, layout = borrow(link)
            if len(self._secrets[0]) > len(memory):
                raise ForgeryError("its inputs lie outside its memory")
            if self._varies:
                noted = partial(noted_places, size=len(memory))
                places = list(map(noted, self._checks, flags.notes_on_gpu(calls)))
            elif not (places := self._rehearsed_places(layout, len(memory))):
                return None
            steps = Steps(self._secrets, memory, places)
            times = lockstep.lead(flags, link, calls, steps.reveal, steps.gather)
        if not times:
            return None
        results = [
            {"expected": expected, "actual": expected | {"sample": read(checks, sample)}}
            for expected, checks, sample in zip(self._results, self._checks, steps.samples, strict=True)
        ]
        return {"ms": median(times), "copied": layout.get("copied") is True, "calls": results}

    def _rehearsed_places(self, layout: Message, size: int) -> list[Places]:
        with distrusting():
            if not all(layout["starts"]):
                return []
            calls = zip(self._checks, layout["starts"], strict=True)
            offsets = [offsets_of(checks, starts, layout["strides"]) for checks, starts in calls]
        if any(each.min() < 0 or each.max() >= size for each in offsets):
            raise ForgeryError("its outputs lie outside its memory")
        return [known(torch.from_numpy(each).cuda()) for each in offsets]
