"""Hugging Face's downloads, tokenizers and chat templates for the C++ side, one JSON line a request."""

import json
import os
import signal
import sys
from pathlib import Path
from typing import Any


class Bridge:
    """Each public method is an operation."""

    def __init__(self) -> None:
        self._tokenizer: Any = None
        self._template_arguments: dict[str, Any] = {}

    def download(self, name: str, patterns: list[str]) -> str:
        from huggingface_hub import snapshot_download

        return snapshot_download(name, allow_patterns=patterns, ignore_patterns=["*/*"])

    def open(self, folder: str, template_arguments: dict[str, Any]) -> dict[str, int]:
        from transformers import AutoTokenizer

        # Without its vocabulary, Transformers would make an empty tokenizer and say nothing.
        if not any(
            Path(folder, name).exists() for name in ("tokenizer.json", "tokenizer.model", "vocab.json")
        ):
            raise ValueError("tokenizer.json is missing")
        self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        self._template_arguments = template_arguments
        if not self._tokenizer.chat_template:
            raise ValueError("it has no chat template; name one that has with model.tokenizer")
        if self._tokenizer.eos_token_id is None:
            raise ValueError("it declares no end token")
        return {"end_token": self._tokenizer.eos_token_id, "size": len(self._tokenizer)}

    def encode_chat(self, messages: list[dict[str, str]]) -> list[int]:
        text = self._tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, tokenize=False, **self._template_arguments
        )
        return self.encode(text)

    def encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def decode(self, tokens: list[int]) -> str:
        # A model's vocabulary is often padded beyond its tokenizer's.
        size = len(self._tokenizer)
        known = [token for token in tokens if token < size]
        return str(self._tokenizer.decode(known, clean_up_tokenization_spaces=False))

    def save(self, folder: str) -> None:
        self._tokenizer.save_pretrained(folder)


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


if __name__ == "__main__":
    main()
