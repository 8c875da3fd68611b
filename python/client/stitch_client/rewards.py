"""The rule for null rewards, and the reward function for TRL."""

import logging
import math
import secrets
from collections.abc import Sequence
from typing import Any, Literal

from stitch_client.client import Client, Verdict
from stitch_client.replies import Parts, Policy, Reply, after_opened_reasoning, opens_reasoning, parts_of
from stitch_client.transport import StitchError

# What stands for a null reward: an exception, a number, or None for a trainer that leaves such replies out.
OnNull = Literal["raise"] | float | None

log = logging.getLogger("stitch_client")


class NullRewardError(StitchError):
    """A verdict says nothing about its reply: the task, a server or the judge failed."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict

    def __str__(self) -> str:
        return f"a reply has no reward; on_null can give it one. {_cause(self.verdict)}"


def checked_rule(on_null: OnNull) -> OnNull:
    if on_null is None or on_null == "raise" or (isinstance(on_null, int | float) and math.isfinite(on_null)):
        return on_null
    raise ValueError(f'on_null must be "raise", a finite number or None, not {on_null!r}')


def reward_of(verdict: Verdict, on_null: OnNull) -> float | None:
    if verdict["reward"] is not None:
        return float(verdict["reward"])
    if on_null == "raise":
        # verl catches the exception, and trains on without the rollout.
        log.error("a reply has no reward, so the trainer stops or leaves it out. %s", _cause(verdict))
        raise NullRewardError(verdict)
    log.warning("a reply has no reward and gets %s. %s", on_null, _cause(verdict))
    return None if on_null is None else float(on_null)


def _cause(verdict: Verdict) -> str:
    reason = verdict["evidence"].get("judge_error", verdict["feedback"])
    return f"Its status is {verdict['status']}: {reason[-500:]}"


class TrlReward:
    """For `reward_funcs` of TRL's trainers. The data set's `column` holds each task's source."""

    def __init__(self, client: Client, *, column: str = "reference", on_null: OnNull = "raise") -> None:
        self.__name__ = "stitch"  # TRL names its metrics after it.
        self._client = client
        self._column = column
        self._on_null = checked_rule(on_null)
        self._policy = Policy()

    def __call__(self, completions: Sequence[Reply], **columns: Any) -> list[float | None]:
        if self._column not in columns:
            raise ValueError(f"the data set has no column {self._column!r} with the tasks' source")
        replies = [parts.message() for parts in self._read(completions, columns)]
        verdicts = self._client.score_batch(replies, columns[self._column], seed=secrets.randbits(31))
        return [reward_of(verdict, self._on_null) for verdict in verdicts]

    def _read(self, completions: Sequence[Reply], columns: dict[str, Any]) -> list[Parts]:
        replies = self._policy.read([parts_of(completion) for completion in completions])
        # TRL passes no tokenizer, but methods of the trainer that has one.
        trainer: Any = getattr(columns.get("log_metric"), "__self__", None)
        tokenizer: Any = getattr(trainer, "processing_class", None)
        for index, prompt in enumerate(columns.get("prompts") or []):
            if tokenizer is not None and not isinstance(prompt, str):
                options = getattr(trainer, "chat_template_kwargs", {})
                prompt = tokenizer.apply_chat_template(
                    prompt, add_generation_prompt=True, tokenize=False, **options
                )
            if not isinstance(prompt, str):
                continue
            replies[index] = parts_of(completions[index])
            if opens_reasoning(prompt):
                if tokenizer is not None:  # TRL's own text may have lost the closing tag.
                    text = tokenizer.decode(columns["completion_ids"][index], skip_special_tokens=False)
                    replies[index] = parts_of(text.removesuffix(tokenizer.eos_token or ""))
                replies[index] = after_opened_reasoning(replies[index])
        return replies
