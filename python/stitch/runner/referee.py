"""A reference process that checks and times candidates on their GPU."""

import torch

from stitch.runner import burst_clock, tensors, timing
from stitch.runner.burst_data import Kind, Slots
from stitch.runner.channel import Message
from stitch.runner.inputs import Inputs
from stitch.runner.measures import measure_on_gpu
from stitch.runner.reference import Reference
from stitch.runner.shared_memory import ForgeryError, borrow, socket_at
from stitch.runner.weights import state_of


class Referee(Reference):
    """It keeps no expected values, since computing them again takes less than fetching them would."""

    def load_weights(self, file: int, layouts: list[Message]) -> None:
        """As the task's first process stored them."""
        state = state_of(self._model)
        for layout, values in zip(layouts, tensors.mapped(file, layouts), strict=True):
            tensors.transfer(state[layout["name"]].detach(), values)

    def stand_by(self) -> None:
        """After its timing."""
        self._model, self._leaves = self._plain_model, {}
        torch.cuda.empty_cache()

    def time_copies(self, size: int, copies: int) -> float:
        return timing.time_copies(size, copies)

    def compare_lent(self, link: int, call: Message, rules: list[Message], frugal: bool) -> list[Message]:
        """Measures the results that a candidate has lent. If `frugal`, it then holds as little as it can."""
        self.call(**call)
        ties = self._find_ties(self._leaves, call["variation"])
        with socket_at(link) as connection:
            connection.setblocking(False)
            rest, _ = borrow(connection)
        found = []
        for number, rule in enumerate(rules):
            wanted = self._leaves.pop(rule["name"]).detach().cuda()
            if len(rest) < wanted.nbytes:
                raise ForgeryError("its results do not fit their memory")
            found += measure_on_gpu(rest, wanted, rule, ties.get(rule["name"]), number)
            rest = rest[tensors.describe("", wanted)["bytes"] :]
            del wanted
        self._leaves = {}
        if frugal:
            torch.cuda.empty_cache()
        return found

    def time_link(self) -> Message:
        return timing.link_rates()

    def burst_overhead(self, variation: Message, count: int, outputs: int, kind: Message) -> Message:
        """The milliseconds of the referee's own work in a call, and of the candidate's on the outputs."""
        self._drop_variation()
        slots = Slots(self._inputs)
        secret = slots.new_block()
        self._inputs.vary_into(slots.views(secret), variation)
        work_ms = burst_clock.overhead_ms(
            secret, max(count, burst_clock.LEAST_SAMPLE * outputs), kind["varies"]
        )
        del secret
        self._vary(variation)
        collecting_ms = (
            burst_clock.collecting_ms(self._forward_to_the_end(), Kind(kind)) if kind["waits"] else 0
        )
        return {"work": work_ms, "collecting": collecting_ms}

    def time_burst(self, link: int, calls: list[Message], kind: Message) -> Message | None:
        slots, secrets, expected = Slots(self._inputs), [], []
        for call in calls:
            self._vary(call["variation"])
            secrets.append(slots.new_block())
            slots.fill(secrets[-1], self._inputs.tensors)
            expected.append(self._expectation(call["sample"], kind))
        with socket_at(link) as connection:
            return burst_clock.time_burst(connection, secrets, expected, kind["varies"])

    def variation_bytes(self, variation: Message) -> int:
        """What it takes to make one. This forgets the peak so far."""
        self._drop_variation()
        held = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        self._vary(variation)
        return torch.cuda.max_memory_allocated() - held

    def expect_in_burst(self, variation: Message, sample: Message, kind: Message) -> Message:
        self._vary(variation)
        return self._expectation(sample, kind)

    def hold_inputs(self, file: int, packed: Message) -> None:
        """The start of a light referee, which has no task."""
        torch.set_num_threads(1)
        self._inputs = Inputs(file, packed, "cuda")

    def time_expected_call(
        self, link: int, variation: Message, expected: Message, varies: bool
    ) -> Message | None:
        """A light referee's burst."""
        slots = Slots(self._inputs)
        secret = slots.new_block()
        self._inputs.vary_into(slots.views(secret), variation)
        with socket_at(link) as connection:
            return burst_clock.time_burst(connection, [secret], [expected], varies)

    def _expectation(self, sample: Message, kind: Message) -> Message:
        return burst_clock.expectation(Kind(kind).leaves_on_gpu(self._forward_to_the_end()), sample)
