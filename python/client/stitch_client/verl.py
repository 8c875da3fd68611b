"""The reward function for verl, which loads this file by its path. `ground_truth` is the task's source."""

from collections.abc import Sequence
from typing import Any

from stitch_client.client import DEFAULT_URL, Client
from stitch_client.rewards import OnNull, checked_rule, reward_of


def compute_score(
    data_source: object,
    solution_str: str,
    ground_truth: str,
    extra_info: object = None,
    **options: Any,
) -> dict[str, float]:
    """For reward managers that ask about one reply at a time."""
    return compute_score_batch(solution_strs=[solution_str], ground_truths=[ground_truth], **options)[0]


def compute_score_batch(
    *,
    solution_strs: Sequence[str],
    ground_truths: Sequence[str],
    url: str | Sequence[str] = DEFAULT_URL,
    on_null: OnNull = "raise",
    **others: Any,
) -> list[dict[str, float]]:
    """For the reward manager `batch`. verl adds arguments of its own, so unknown ones are ignored."""
    if checked_rule(on_null) is None:
        raise ValueError('verl writes each reward into a tensor, so on_null must be "raise" or a number')
    options = {name: others[name] for name in ("concurrency", "retries", "timeout_s") if name in others}
    return [
        # verl averages each field over the batch, so all are numbers and all are always there.
        {
            "score": reward_of(verdict, on_null) or 0.0,
            "correct": float(verdict["status"] == "correct"),
            "unscored": float(verdict["reward"] is None),
        }
        for verdict in Client(url, **options).score_batch(solution_strs, ground_truths)
    ]
