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
    if parts.reasoning or END_THINK in parts.text:
        return parts
    return Parts("", parts.text)


class Policy:
    """Learns from a policy's replies whether its prompts open the reasoning, where they cannot be seen."""

    def __init__(self) -> None:
        self._opens_reasoning = False

    def read(self, replies: Sequence[Parts]) -> list[Parts]:
        for text, _ in replies:
            before, tag, _ = text.partition("\n" + END_THINK)
            self._opens_reasoning |= bool(tag) and THINK not in before
        # Reasoning is hardly ever cut off just where a code block ends.
        return [
            after_opened_reasoning(parts)
            if self._opens_reasoning and not parts.text.rstrip().endswith("\n```")
            else parts
            for parts in replies
        ]
