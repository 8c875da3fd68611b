"""How the referee writes a burst's inputs into the candidate's memory, and finds its outputs there."""

import json
import os
import random
from types import SimpleNamespace

import pytest
import torch
from stitch.runner import burst_clock, bursts, tensors
from stitch.runner.burst_data import Slots
from stitch.runner.inputs import Inputs

TYPES = [torch.uint8, torch.int16, torch.uint32, torch.bfloat16, torch.float32, torch.complex128]
SIZE = 1 << 16


def outputs_in(memory, draw):
    """Views of all kinds: transposed, with gaps, broadcast, and of no dimensions."""
    leaves = {}
    for number in range(draw.randint(1, 4)):
        shape = [draw.randint(1, 9) for _ in range(draw.randint(0, 3))]
        strides = [draw.randint(0, 90) for _ in shape]
        leaves[str(number)] = memory.view(draw.choice(TYPES)).as_strided(shape, strides, draw.randint(0, 99))
    return leaves


@pytest.mark.parametrize("seed", range(30))
def test_the_noted_places_hold_the_expected_elements(seed):
    memory = torch.randint(60, (SIZE,), dtype=torch.uint8, generator=torch.Generator().manual_seed(seed))
    leaves = outputs_in(memory, random.Random(seed))
    expected = json.loads(json.dumps(burst_clock.expectation(leaves, {"seed": seed, "count": 16})))
    checks = burst_clock.checks_of(expected)
    notes = torch.zeros(burst_clock.words_in(checks), dtype=torch.int64)
    noted = burst_clock.noted_places(checks, notes, SIZE)
    halves = [
        SimpleNamespace(address=half.data_ptr(), size=len(half)) for half in memory.split([40, SIZE - 40])
    ]
    assert bursts.note(notes.numpy(), bursts.Lent(halves).words_of([*leaves.values()]))
    assert burst_clock.read(checks, memory.take(noted())) == expected["sample"]
    assert not bursts.note(notes.numpy(), bursts.Lent(halves).words_of([*leaves.values(), torch.ones(3)]))

    notes.random_(-(1 << 63), (1 << 63) - 1)
    assert noted().min() >= 0
    assert noted().max() < SIZE
    for check, places in zip(checks, noted().split([check.size for check in checks]), strict=True):
        steps = places.view(-1, check.dtype.itemsize).diff() % SIZE
        assert (steps == 1).all(), "an element's bytes must lie together"


def test_a_call_whose_outputs_are_all_empty_has_no_places():
    places = burst_clock.noted_places([], torch.zeros(4, dtype=torch.int64), SIZE)()
    assert burst_clock.read([], torch.zeros(SIZE, dtype=torch.uint8).take(places)) == {}


@pytest.mark.parametrize("kind", ["drawn", "values signs regions", "spikes"])
def test_a_variation_in_a_block_is_the_one_that_the_reference_gets(kind):
    torch.manual_seed(0)
    drawn = [
        torch.randn(5, 7).t(),
        torch.randn(9, 12)[1:, 2:9:2],
        torch.randn(1, 6).expand(4, 6),
        torch.randn(3).to(torch.float8_e4m3fn),
        torch.randint(9, (1001,), dtype=torch.int8),
        torch.randn(0, 3),
        torch.tensor(0.3),
    ]
    packed, stored = tensors.pack_inputs(drawn)
    for layout in packed["tensors"]:
        layout["movable"] = layout["dtype"] == "int8"
    with open(os.memfd_create("inputs"), "r+b") as file:
        file.truncate(SIZE)
        tensors.store(file.fileno(), stored)
        inputs = Inputs(file.fileno(), packed, "cpu")
    slots, variation = Slots(inputs), {"kind": kind, "seed": 5, "scale": 1}
    direct, filled = (torch.zeros(slots.size, dtype=torch.uint8) for _ in range(2))
    inputs.vary_into(slots.views(direct), variation)
    inputs.vary(variation)
    slots.fill(filled, inputs.tensors)
    assert torch.equal(direct, filled)
    for view, varied, own in zip(slots.views(direct), inputs.tensors, drawn, strict=True):
        assert (view.stride(), view.storage_offset()) == (own.stride(), own.storage_offset())
        assert torch.equal(view.float(), varied.float())
        assert torch.equal(view.float(), own.float()) == (kind == "drawn" or not own.numel())
