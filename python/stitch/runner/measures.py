"""Measures tensors against one another. What is tolerated is up to the worker."""

import math
import os

import numpy
import torch

from stitch.runner import tensors
from stitch.runner.channel import Message
from stitch.runner.ties import Ties


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def summarise(tensor: torch.Tensor) -> Message:
    """The mean and the root mean square of the finite elements, and whether all are finite."""
    squares, plain, count = 0.0, 0.0, 0
    for chunk in tensors.chunks(tensor):
        values = (chunk.abs() if chunk.is_complex() else chunk).double()
        if not math.isfinite(total := float(values.dot(values))):
            values = values[values.isfinite()]
            total = float(values.dot(values))
        squares += total
        plain += float(values.sum())
        count += len(values)
    scale = min(math.sqrt(squares / max(count, 1)), 1e150)
    return {"scale": scale, "mean": min(abs(plain) / max(count, 1), scale), "finite": count == tensor.numel()}


def measure(window: int, expected: tensors.Part, rule: Message, ties: Ties | None = None) -> list[Message]:
    """The differences of each chunk that has some, in order."""
    chunks = list(tensors.chunks(expected.values))
    whole_part = {"tensor": expected.tensor, "compared": expected.first + len(expected.values)}

    def measure_chunks(numbers: range) -> list[Message]:
        # Each is read once, into memory that the candidate cannot change.
        memory = torch.empty(chunks[0].nbytes, dtype=torch.uint8, device="cpu")
        found = []
        for i in numbers:
            got = memory[: chunks[i].nbytes]
            os.preadv(window, [got.numpy().data], expected.offset + i * len(memory))
            first = expected.first + i * tensors.CHUNK
            if ties:
                ties.forgive(got, chunks[i], first)
            if facts := differences(got.view(chunks[i].dtype), chunks[i], rule, first):
                found.append(facts | whole_part)
        return found

    return [facts for share in tensors.in_threads(len(chunks), measure_chunks) for facts in share]


def differences(got: torch.Tensor, wanted: torch.Tensor, rule: Message, start: int) -> Message | None:
    """Of the elements on which torch.isclose fails; None if it holds throughout."""
    first, second = (wanted, got) if rule["relative_to_actual"] else (got, wanted)
    not_finite = 0
    if is_inexact(first):
        if first.element_size() < 4:
            first, second = first.float(), second.float()
        errors = (first - second).abs()
        # Fractions of isclose's work. NaN and infinities spoil them, and get the full test.
        if float(errors.max()) <= rule["atol"]:
            return None
        excess = errors.sub(second.abs(), alpha=rule["rtol"])
        if (worst := float(excess.max())) <= rule["atol"]:
            return None
        if math.isfinite(worst):
            bad = excess.numpy() > rule["atol"]
        else:
            bad = ~torch.isclose(first, second, rule["rtol"], rule["atol"], rule["equal_nan"]).numpy()
            not_finite = int((bad & ~errors.isfinite().numpy()).sum())
            errors.nan_to_num_(0, 0)
    elif torch.equal(first, second):
        return None
    else:
        bad, errors = (first != second).numpy(), (first.double() - second.double()).abs()
    if not bad.any():
        return None
    return {
        "outside": int(numpy.count_nonzero(bad)),
        "not_finite": not_finite,
        "first": start + int(bad.argmax()),
        "largest": float((errors.numpy() * bad).max()),
    }


def rounding(rounded: torch.Tensor, exact: torch.Tensor, scale: float, cap: float) -> Message:
    """Of errors relative to an element's size plus `scale`: how many exceed `cap`, and the largest and
    the root mean square of the others.
    """
    error, flips, squares = 0.0, 0, 0.0
    for ours, theirs in zip(tensors.chunks(rounded), tensors.chunks(exact), strict=True):
        if not is_inexact(ours):
            flips += int((ours != theirs).sum())
            continue
        if tensors.is_float8(ours):
            ours, theirs = ours.float(), theirs.float()
        errors = ((ours - theirs).abs() / (theirs.abs() + scale)).nan_to_num_(0)

        beyond = errors > cap
        flips += int(beyond.sum())
        error = max(error, float(errors.masked_fill_(beyond, 0).max()))
        squares += float(errors.square().sum())
    return {"error": error, "flips": flips, "typical": math.sqrt(squares / max(rounded.numel(), 1))}
