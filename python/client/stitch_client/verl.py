"""The reward functions for verl. `ground_truth` is the task's source.

verl may load this file by its path, so its imports are absolute.
"""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any

from stitch_client.client import DEFAULT_URL, Client
from stitch_client.replies import Policy, after_opened_reasoning, parts_of
from stitch_client.replies import opens_reasoning as is_open
from stitch_client.rewards import OnNull, checked_rule, reward_of

_CLIENT_OPTIONS = {"concurrency", "retries", "timeout_s"}
_ADDED_BY_VERL = {"data_sources", "extra_infos", "reward_model_tokenizer", "reward_router_address"}
_POLICY = Policy()  # verl keeps no object for a reward function.


def _template_opens_reasoning() -> bool | None:
    """verl passes no prompt, but the reward manager that calls holds the policy's tokenizer."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        manager = frame.f_locals.get("self")
        tokenizer: Any = getattr(manager, "tokenizer", None)
        if hasattr(manager, "compute_score") and getattr(tokenizer, "chat_template", None):
            options = getattr(manager, "config", {}).get("data", {}).get("apply_chat_template_kwargs") or {}
            chat = [{"role": "user", "content": ""}]
            return is_open(
                tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False, **options)
            )
    return None


def compute_score(
    data_source: object,
    solution_str: str,
    ground_truth: str,
    extra_info: object = None,
    **options: Any,
) -> dict[str, float]:
    """Scores one reply. verl calls it on threads; its manager `remote` would refuse a coroutine."""
    return compute_score_batch(solution_strs=[solution_str], ground_truths=[ground_truth], **options)[0]


def compute_score_batch(
    *,
    solution_strs: Sequence[str],
    ground_truths: Sequence[str],
    url: str | Sequence[str] = DEFAULT_URL,
    on_null: OnNull = "raise",
    opens_reasoning: bool | None = None,
    **others: Any,
) -> list[dict[str, float]]:
    """For the reward manager `batch` of verl 0.6, whose `naive` waits for one reply after another."""
    if checked_rule(on_null) is None:
        raise ValueError('verl writes each reward into a tensor, so on_null must be "raise" or a number')
    # Not an error, since a later verl may add arguments of its own.
    if unknown := others.keys() - _CLIENT_OPTIONS - _ADDED_BY_VERL:
        warnings.warn(f"stitch_client ignores the arguments {sorted(unknown)}", stacklevel=1)
    client = Client(url, **{name: others[name] for name in others.keys() & _CLIENT_OPTIONS})
    replies = [parts_of(text) for text in solution_strs]
    if opens_reasoning is None:
        opens_reasoning = _template_opens_reasoning()
    if opens_reasoning is None:
        replies = _POLICY.read(replies)
    elif opens_reasoning:
        replies = [after_opened_reasoning(parts) for parts in replies]
    return [
        # verl takes the fields of the first reply for those of all, and validates by the one named acc.
        {
            "score": reward_of(verdict, on_null) or 0.0,
            "acc": float(verdict["status"] == "correct"),
            "unscored": float(verdict["reward"] is None),
        }
        for verdict in client.score_batch([parts.message() for parts in replies], ground_truths)
    ]
