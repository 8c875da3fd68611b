"""How the referee finds the secret elements of a burst's outputs in the candidate's memory."""

import random

import numpy
import pytest
import torch
from stitch.runner import burst_clock, tensors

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
def test_places_that_were_rehearsed_or_noted_hold_the_expected_elements(seed):
    memory = torch.randint(60, (SIZE,), dtype=torch.uint8, generator=torch.Generator().manual_seed(seed))
    leaves = outputs_in(memory, random.Random(seed))
    checks = [burst_clock.Check(*item, 16, numpy.random.default_rng(seed)) for item in leaves.items()]
    expected = {check.name: tensors.as_numbers(check.expected) for check in checks}
    starts = {name: leaf.data_ptr() - memory.data_ptr() for name, leaf in leaves.items()}

    strides = {name: leaf.stride() for name, leaf in leaves.items()}
    rehearsed = torch.from_numpy(burst_clock.offsets_of(checks, list(starts.values()), strides))
    assert burst_clock.read(checks, memory.take(rehearsed)) == expected

    notes = torch.zeros(burst_clock.words_in(checks), dtype=torch.int64)
    noted = burst_clock.noted_places(checks, notes, SIZE)
    words = [[starts[name], *strides[name]] for name in leaves]
    notes.copy_(torch.from_numpy(numpy.concatenate(words)))
    assert burst_clock.read(checks, memory.take(noted())) == expected

    notes.random_(-(1 << 63), (1 << 63) - 1)
    assert noted().min() >= 0
    assert noted().max() < SIZE
    for check, places in zip(checks, noted().split([check.size for check in checks]), strict=True):
        steps = places.view(-1, check.dtype.itemsize).diff() % SIZE
        assert (steps == 1).all(), "an element's bytes must lie together"


def test_a_call_whose_outputs_are_all_empty_has_no_places():
    places = burst_clock.noted_places([], torch.zeros(4, dtype=torch.int64), SIZE)()
    assert burst_clock.read([], torch.zeros(SIZE, dtype=torch.uint8).take(places)) == {}
