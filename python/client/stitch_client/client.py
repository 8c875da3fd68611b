"""Takes replies to verdicts."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypedDict, cast

from stitch_client.replies import Reply, parts_of
from stitch_client.transport import TooLargeError, Transport, UnavailableError

DEFAULT_URL = "http://127.0.0.1:8470"


class Verdict(TypedDict):
    version: int
    id: str
    status: str
    speedup: float | None
    reward: float | None
    terms: dict[str, float]
    rubric: dict[str, int] | None
    judge: str | None
    feedback: str
    seconds: float
    evidence: dict[str, Any]


class Client:
    """Asks one or more `stitch serve`. Threads may share it, and it can be pickled."""

    def __init__(
        self,
        url: str | Sequence[str] = DEFAULT_URL,
        *,
        token: str | None = None,
        concurrency: int = 32,
        retries: int = 7,
        timeout_s: float = 3600,
    ) -> None:
        urls = [url] if isinstance(url, str) else list(url)
        if not urls:
            raise ValueError("url names no server")
        if concurrency < 1 or retries < 0 or timeout_s <= 0:
            raise ValueError("concurrency and timeout_s must be above 0, and retries at least 0")
        token = os.environ.get("STITCH_WORKER_TOKEN", "") if token is None else token
        self._transport = Transport(urls, token.strip(), timeout_s, retries)
        self._concurrency = concurrency

    def rules(self) -> str:
        """The rules that the server scores by, as text for a prompt."""
        return str(self._transport.request("/v1/rules")["rules"])

    def score(
        self,
        reply: Reply,
        reference: str,
        *,
        seed: int | None = None,
        sample: Mapping[str, Any] | None = None,
    ) -> Verdict:
        """`reference` is the task's source. Without an answer from any server, the status is infra_error.

        `sample` may hold a `skill`, a `subtask`, and an earlier `program` with its `feedback` and `speedup`.
        """
        text, reasoning = parts_of(reply)
        body: dict[str, Any] = {"reply": text, "reasoning": reasoning, "reference": _checked(reference)}
        if seed is not None:
            body["seed"] = seed
        if sample is not None:
            body["sample"] = dict(sample)
        try:
            return cast(Verdict, self._transport.request("/v1/score", body))
        except (UnavailableError, TooLargeError) as error:
            return _unscored(f"No server gave a verdict. {error}")

    def score_batch(
        self, replies: Sequence[Reply], references: Sequence[str], *, seed: int | None = None
    ) -> list[Verdict]:
        """One verdict a reply, in order. Identical pairs are sent once, so that they earn the same."""
        if isinstance(replies, str) or isinstance(references, str):
            raise TypeError("score_batch takes a list of replies and a list of references")
        if len(replies) != len(references):
            raise ValueError(f"there are {len(replies)} replies but {len(references)} references")
        pairs = list(zip(map(parts_of, replies), map(_checked, references), strict=True))
        distinct = list(dict.fromkeys(pairs))
        with ThreadPoolExecutor(self._concurrency) as pool:
            answers = pool.map(lambda pair: self.score(pair[0].message(), pair[1], seed=seed), distinct)
            verdicts = dict(zip(distinct, answers, strict=True))
        return [verdicts[pair].copy() for pair in pairs]


def _checked(reference: str) -> str:
    if not isinstance(reference, str):
        raise TypeError(f"a reference is a task's Python source, not {reference!r:.80}")
    return reference


def _unscored(feedback: str) -> Verdict:
    return Verdict(
        version=1,
        id="",
        status="infra_error",
        speedup=None,
        reward=None,
        terms={},
        rubric=None,
        judge=None,
        feedback=feedback,
        seconds=0.0,
        evidence={},
    )
