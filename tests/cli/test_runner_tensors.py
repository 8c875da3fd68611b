"""How tensors pass between the runner's processes."""

import os
import random

import pytest
import torch
from stitch.runner import measures, tensors

RULE = {"rtol": 1e-2, "atol": 1e-2, "equal_nan": True, "relative_to_actual": False}
TYPES = [torch.bool, torch.int16, torch.int64, torch.bfloat16, torch.float32, torch.complex128]


@pytest.mark.parametrize("seed", range(20))
def test_windows_of_any_size_find_the_elements_that_were_changed(seed, monkeypatch):
    draw = random.Random(seed)
    monkeypatch.setattr(tensors, "CHUNK", draw.randint(1, 40))
    shapes = [draw.choice([(), (0, 3), (draw.randint(1, 300),), (7, draw.randint(1, 40))]) for _ in range(5)]
    expected = [tensors.host_copy(torch.zeros(shape, dtype=draw.choice(TYPES))) for shape in shapes]
    changed = [sorted(draw.sample(range(x.numel()), min(x.numel(), draw.randint(0, 4)))) for x in expected]
    actual = [x.clone() for x in expected]
    for tensor, places in zip(actual, changed, strict=True):
        tensor.view(-1)[places] = 1

    size, found = tensors.ALIGNMENT * draw.randint(1, 20), []
    with open(os.memfd_create("window"), "r+b", buffering=0) as window:
        for start in range(0, sum(tensors.describe("", x)["bytes"] for x in expected), size):
            os.pwrite(window.fileno(), b"\x7f" * size, 0)
            for part in tensors.parts(actual, start, size):
                os.pwrite(window.fileno(), part.values.view(torch.uint8).numpy(), part.offset)
            for part in tensors.parts(expected, start, size):
                found += measures.measure(window.fileno(), part, RULE)
    for number, places in enumerate(changed):
        own = [facts for facts in found if facts["tensor"] == number]
        assert sum(facts["outside"] for facts in own) == len(places)
        assert [facts["first"] for facts in own[:1]] == places[:1]


def test_stored_tensors_of_any_layout_read_back_equal():
    square = torch.arange(81.0).view(9, 9)
    given = [square.t(), torch.tensor(3), torch.empty(0, 2), square[0, :1].expand(8), square.bfloat16()[::2]]
    layouts = [tensors.describe("", tensor) for tensor in given]
    with open(os.memfd_create("tensors"), "r+b") as file:
        file.truncate(sum(layout["bytes"] for layout in layouts))
        tensors.store(file.fileno(), given)
        torch.testing.assert_close(tensors.mapped(file.fileno(), layouts), given, rtol=0, atol=0)
