"""A reply's one form, with reasoning and answer apart, whatever a trainer hands over."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

THINK, END_THINK = "<think>", "</think>"

# Text, or chat messages, of which the assistant's last is the reply.
Reply = str | Sequence[Mapping[str, Any]]


class Parts(NamedTuple):
    text: str  # The server takes off any reasoning that is still in it.
    reasoning: str = ""

    def message(self) -> Reply:
        return [{"role": "assistant", "content": self.text, "reasoning": self.reasoning}]


def parts_of(reply: Reply) -> Parts:
    if isinstance(reply, str):
        return Parts(_valid(reply))
    if not isinstance(reply, Sequence) or not all(isinstance(message, Mapping) for message in reply):
        raise TypeError(f"a reply is text or a list of chat messages, not {reply!r:.80}")
    messages = [m for m in cast(Sequence[Mapping[str, Any]], reply) if m.get("role") == "assistant"]
    if not messages:
        raise ValueError("the reply holds no message with the role assistant")
    content = messages[-1].get("content") or ""
    if not isinstance(content, str):
        content = "".join(part.get("text", "") for part in content if part.get("type", "text") == "text")
    reasoning = messages[-1].get("reasoning_content") or messages[-1].get("reasoning") or ""
    return Parts(_valid(content), _valid(reasoning))


def _valid(text: str) -> str:
    """Half a surrogate pair is not valid in JSON, and one bad reply must not stop a run."""
    return text.encode(errors="replace").decode()


def opens_reasoning(prompt: str) -> bool:
    """Whether a prompt, as the model reads it, leaves the reply inside <think>."""
    return prompt.rstrip().endswith(THINK)


def after_opened_reasoning(parts: Parts) -> Parts:
    """All of such a reply is reasoning unless it has closed that."""
    return parts if parts.reasoning else Parts(f"{THINK}\n{parts.text}")


class Policy:
    """Learns from a policy's replies whether its prompts open the reasoning, where they cannot be seen."""

    def __init__(self) -> None:
        self._replies = 0
        self._closers = 0  # Those that closed a reasoning which they had not opened.

    def read(self, replies: Sequence[Parts]) -> list[Parts]:
        for text, _ in replies:
            before, tag, _ = text.partition(END_THINK)
            self._closers += bool(tag) and THINK not in before
        self._replies += len(replies)
        is_habit = 50 * self._closers > self._replies  # Any model writes a stray tag now and then.
        return [after_opened_reasoning(parts) if is_habit else parts for parts in replies]
