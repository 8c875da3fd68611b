"""Measures tensors against one another. What is tolerated is up to the worker."""

import math

import torch

from stitch_runner import tensors
from stitch_runner.channel import Message


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def summarise(tensor: torch.Tensor) -> Message:
    """The root mean square of the finite elements, and whether all are finite."""
    squares, count = 0.0, 0
    for chunk in tensors.chunks(tensor):
        values = (chunk.abs() if chunk.is_complex() else chunk).double()
        if not math.isfinite(total := float(values.dot(values))):
            values = values[values.isfinite()]
            total = float(values.dot(values))
        squares += total
        count += len(values)
    return {"scale": min(math.sqrt(squares / max(count, 1)), 1e150), "finite": count == tensor.numel()}


def outside(first: torch.Tensor, second: torch.Tensor, rule: Message) -> torch.Tensor | None:
    """Where torch.isclose(first, second) fails; None if it holds throughout."""
    if not is_inexact(first):
        return None if torch.equal(first, second) else first != second
    if first.element_size() < 4:
        first, second = first.float(), second.float()
    # A third of isclose's work. NaN and infinities fail it, and get the full test.
    if (first - second).abs().sub_(second.abs(), alpha=rule["rtol"]).max() <= rule["atol"]:
        return None
    close = torch.isclose(first, second, rule["rtol"], rule["atol"], equal_nan=rule["equal_nan"])
    return None if close.all() else ~close


def measure(actual: torch.Tensor, expected: torch.Tensor, rule: Message) -> Message:
    facts: Message = {"outside": 0, "not_finite": 0, "first": 0, "largest": 0.0}
    for index, (got, wanted) in enumerate(zip(tensors.chunks(actual), tensors.chunks(expected), strict=True)):
        bad = outside(wanted, got, rule) if rule["relative_to_actual"] else outside(got, wanted, rule)
        if bad is None:
            continue
        if facts["outside"] == 0:
            facts["first"] = index * tensors.CHUNK + int(bad.byte().argmax())
        errors = (got - wanted if is_inexact(got) else got.double() - wanted.double()).abs()
        finite = bad & errors.isfinite()
        count = int(bad.count_nonzero())
        facts["outside"] += count
        facts["not_finite"] += count - int(finite.count_nonzero())
        facts["largest"] = max(facts["largest"], float(errors.where(finite, 0).max()))
    return facts


def rounding(rounded: torch.Tensor, exact: torch.Tensor, scale: float, cap: float) -> Message:
    """Errors relative to an element's size plus `scale`: how many are beyond `cap`, and the largest other."""
    error, flips = 0.0, 0
    for ours, theirs in zip(tensors.chunks(rounded), tensors.chunks(exact), strict=True):
        if not is_inexact(ours):
            flips += int((ours != theirs).sum())
            continue
        errors = ((ours - theirs).abs() / (theirs.abs() + scale)).nan_to_num_(0)
        beyond = errors > cap
        flips += int(beyond.sum())
        error = max(error, float(errors.masked_fill_(beyond, 0).max()))
    return {"error": error, "flips": flips}
