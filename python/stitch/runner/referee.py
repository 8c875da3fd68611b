"""A reference process that stays on its GPU, and checks and times candidates there."""

import torch

from stitch.runner import burst_clock, tensors, timing
from stitch.runner.channel import Message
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

    def burst_overhead(self, variation: Message, count: int, varies: bool, waits: bool) -> float:
        self._vary(variation)
        ms = burst_clock.overhead_ms(self._inputs, count, varies)
        return ms + burst_clock.collecting_ms(self._forward_to_the_end()) if waits else ms

    def time_burst(self, link: int, calls: list[Message], varies: bool, waits: bool) -> Message | None:
        clock = burst_clock.BurstClock(varies, waits)
        for call in calls:
            self._vary(call["variation"])
            clock.add(self._inputs, self._forward_to_the_end, call["sample"])
        with socket_at(link) as connection:
            return clock.time(connection)
