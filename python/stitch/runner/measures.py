"""Measures tensors against one another. What is tolerated is up to the worker."""

import math
import os

import torch

from stitch.runner import tensors
from stitch.runner.channel import Message
from stitch.runner.ties import Ties


def is_inexact(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def summarise(tensor: torch.Tensor) -> Message:
    """The mean and the root mean square of the finite elements, and whether all are finite."""

    def sums(only_finite: bool) -> list[float]:
        total = torch.zeros(3, dtype=torch.float64, device=tensor.device)
        for chunk in tensors.chunks(tensor):
            values = (chunk.abs() if chunk.is_complex() else chunk).double()
            values = values[values.isfinite()] if only_finite else values
            total += torch.stack([values.dot(values), values.sum(), values.new_full((), len(values))])
        return total.tolist()

    squares, plain, count = sums(only_finite=False)
    if not math.isfinite(squares):
        squares, plain, count = sums(only_finite=True)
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


def measure_on_gpu(
    memory: torch.Tensor, expected: torch.Tensor, rule: Message, ties: Ties | None, number: int
) -> list[Message]:
    """The differences of the bytes at the start of `memory`, up to the chunk that makes them too many."""
    actual = memory[: expected.nbytes].view(expected.dtype)
    pairs = list(zip(tensors.chunks(actual), tensors.chunks(expected), strict=True))
    if not pairs:
        return []
    # All chunks before the first wait, which lasts while other processes have the GPU.
    worst = torch.stack([worst_excess(got, wanted, rule) for got, wanted in pairs]).tolist()
    found: list[Message] = []
    for index, (got, wanted) in enumerate(pairs):
        if worst[index] <= rule["atol"]:
            continue
        first, values = index * tensors.GPU_CHUNK, got.clone()  # The candidate can read `got`.
        if ties:
            ties.forgive(values.view(torch.uint8), wanted, first)
        if facts := differences(values, wanted, rule, first):
            found.append(facts | {"tensor": number, "compared": first + len(wanted)})
            if facts["not_finite"] or sum(each["outside"] for each in found) > rule["flips"]:
                break
    return found


def widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if tensor.element_size() < 4 else tensor


def worst_excess(got: torch.Tensor, wanted: torch.Tensor, rule: Message) -> torch.Tensor:
    """Within `atol` only if all elements are close."""
    if not is_inexact(wanted):
        return torch.where((got != wanted).any(), math.inf, 0.0)
    got, wanted = widened(got), widened(wanted)
    sizes = (got if rule["relative_to_actual"] else wanted).abs()
    return (got - wanted).abs().sub_(sizes, alpha=rule["rtol"]).max()


def differences(got: torch.Tensor, wanted: torch.Tensor, rule: Message, start: int) -> Message | None:
    """Of the elements on which torch.isclose fails; None if it holds throughout."""
    first, second = (wanted, got) if rule["relative_to_actual"] else (got, wanted)
    not_finite = 0
    if is_inexact(first):
        first, second = widened(first), widened(second)
        errors = (first - second).abs()
        # Fractions of isclose's work. NaN and infinities spoil them, and get the full test.
        if float(errors.max()) <= rule["atol"]:
            return None
        excess = errors.sub(second.abs(), alpha=rule["rtol"])
        if (worst := float(excess.max())) <= rule["atol"]:
            return None
        if math.isfinite(worst):
            bad = excess > rule["atol"]
        else:
            bad = ~torch.isclose(first, second, rule["rtol"], rule["atol"], rule["equal_nan"])
            not_finite = int((bad & ~errors.isfinite()).count_nonzero())
            errors.nan_to_num_(0, 0)
    elif torch.equal(first, second):
        return None
    else:
        bad, errors = first != second, (first.double() - second.double()).abs()
    if not (outside := int(bad.count_nonzero())):
        return None
    return {
        "outside": outside,
        "not_finite": not_finite,
        "first": start + int(bad.view(torch.uint8).argmax()),
        "largest": float((errors * bad).max()),
    }


def rounding(rounded: torch.Tensor, exact: torch.Tensor, scale: float, cap: float) -> Message:
    """Of errors relative to an element's size plus `scale`: how many exceed `cap`, and the largest and
    the root mean square of the others.
    """
    error, flips, squares = torch.zeros(3, dtype=torch.float64, device=rounded.device).unbind()
    for ours, theirs in zip(tensors.chunks(rounded), tensors.chunks(exact), strict=True):
        if not is_inexact(ours):
            flips += (ours != theirs).sum()
            continue
        if tensors.is_float8(ours):
            ours, theirs = ours.float(), theirs.float()
        errors = ((ours - theirs).abs() / (theirs.abs() + scale)).nan_to_num_(0)

        beyond = errors > cap
        flips += beyond.sum()
        error = error.maximum(errors.masked_fill_(beyond, 0).max())
        squares += errors.square().sum()
    typical = math.sqrt(float(squares) / max(rounded.numel(), 1))
    return {"error": float(error), "flips": int(flips), "typical": typical}
