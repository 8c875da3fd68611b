"""Hugging Face's downloads, tokenizers and chat templates for the C++ side, one JSON line a request."""

import json
import os
import re
import secrets
import signal
import sys
from pathlib import Path
from typing import Any

GENERIC_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
PROGRAM = "class ModelNew(nn.Module):\n    def forward(self, x):\n\treturn  x * 2  # µs, 快\n\n"


def keeps_text(tokenizer: Any) -> bool:
    tokens = tokenizer.encode(PROGRAM, add_special_tokens=False)
    return bool(tokenizer.decode(tokens, clean_up_tokenization_spaces=False) == PROGRAM)


def load_tokenizer(folder: str) -> Any:
    from transformers import AutoTokenizer, PreTrainedTokenizerFast
    from transformers.models.auto.tokenization_auto import get_tokenizer_config

    # Without its vocabulary, Transformers would make an empty tokenizer and say nothing.
    if not any(Path(folder, name).exists() for name in ("tokenizer.json", "tokenizer.model", "vocab.json")):
        raise ValueError("tokenizer.json is missing")
    # Some releases rebuild a tokenizer from the class that its configuration names, or from the model's type,
    # whatever its file says.
    has_file = Path(folder, "tokenizer.json").exists()
    is_generic = has_file and get_tokenizer_config(folder).get("tokenizer_class") in GENERIC_CLASSES
    tokenizer = None if is_generic else AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    if tokenizer is None or (has_file and not keeps_text(tokenizer)):
        tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
    if not keeps_text(tokenizer):
        raise ValueError(
            "a program does not survive a round trip through it; name another with model.tokenizer"
        )
    return tokenizer


class Bridge:
    """Each public method is an operation."""

    def __init__(self) -> None:
        self._tokenizer: Any = None
        self._template_arguments: dict[str, Any] = {}
        self._controls = re.compile("")
        self._gap = secrets.token_hex()  # Stands in a text where it is tokenised in two pieces.

    def download(self, name: str, patterns: list[str]) -> str:
        from huggingface_hub import snapshot_download

        return snapshot_download(name, allow_patterns=patterns, ignore_patterns=["*/*"])

    def open(self, folder: str, template_arguments: dict[str, Any]) -> dict[str, int | str]:
        self._tokenizer = load_tokenizer(folder)
        self._template_arguments = template_arguments
        if not self._tokenizer.chat_template:
            raise ValueError("it has no chat template; name one that has with model.tokenizer")
        if self._tokenizer.eos_token_id is None:
            raise ValueError("it declares no end token")
        added = self._tokenizer.added_tokens_decoder.values()
        names = [token.content for token in added if token.special or token.content.startswith("<")]
        self._controls = re.compile("|".join(map(re.escape, [self._tokenizer.eos_token, *names])))
        return {
            "end_token": self._tokenizer.eos_token_id,
            "size": len(self._tokenizer),
            "sample_chat": self._render([{"role": "user", "content": "Hello"}]),
        }

    def encode_chat(self, messages: list[dict[str, str]]) -> list[int]:
        plain = [message | {"content": self._as_text(message["content"])} for message in messages]
        return self.encode(self._render(plain))

    def encode_reply(self, parts: list[str]) -> list[int]:
        """Markup and text take turns in the parts."""
        parts[-1] = parts[-1].removesuffix(self._tokenizer.eos_token)
        parts[1::2] = map(self._as_text, parts[1::2])
        return [*self.encode("".join(parts)), self._tokenizer.eos_token_id]

    def encode(self, text: str) -> list[int]:
        pieces = text.split(self._gap)
        return [
            token for piece in pieces for token in self._tokenizer.encode(piece, add_special_tokens=False)
        ]

    def decode(self, tokens: list[int]) -> str:
        # A model's vocabulary is often padded beyond its tokenizer's.
        size = len(self._tokenizer)
        known = [token for token in tokens if token < size]
        return str(self._tokenizer.decode(known, clean_up_tokenization_spaces=False))

    def _render(self, messages: list[dict[str, str]]) -> str:
        options = {"add_generation_prompt": True, "tokenize": False, **self._template_arguments}
        return str(self._tokenizer.apply_chat_template(messages, **options))

    def _as_text(self, text: str) -> str:
        """Breaks up the name of each control token."""
        return self._controls.sub(lambda name: name[0][0] + self._gap + name[0][1:], text)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # Tokenizers need no PyTorch, and Transformers starts four times as fast when it finds none.
    sys.modules["torch"] = None  # type: ignore[assignment]
    answers, sys.stdout = sys.stdout, sys.stderr
    bridge = Bridge()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        try:
            answer = {"result": getattr(bridge, request["operation"])(**request["arguments"])}
        except Exception as error:
            answer = {"error": " ".join(str(error).split()) or type(error).__name__}
        print(json.dumps(answer), file=answers, flush=True)
    os._exit(0)  # Stitch is waiting, and Transformers is slow to shut down.


if __name__ == "__main__":
    main()
