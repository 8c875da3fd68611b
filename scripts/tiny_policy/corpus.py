"""What the data of the quickstart and of the proxy share: their arguments, the sandbox and a tokenizer."""

import argparse
import json
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

DATA = Path(__file__).resolve().parents[2] / "data"
END = "<|end|>"
CHAT_TEMPLATE = "{% for message in messages %}<|user|>{{ message.content }}{% endfor %}<|coder|>"

Row = dict[str, Any]


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--stitch", required=True, help="the stitch program")
    parser.add_argument("--target", required=True, choices=["cpu", "cuda"])
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--seed", required=True, type=int)
    parser.add_argument("overrides", nargs="*", help="key=value, for the scoring")
    return parser


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    """All or nothing, since a later stage takes the file as a sign that this one is done."""
    partial = path.with_suffix(".partial")
    partial.write_text("".join(json.dumps(row) + "\n" for row in rows))
    partial.replace(path)


def score(rows: list[Row], args: argparse.Namespace) -> list[Row]:
    """The verdicts of rows with an `id`, a `reference` and a `candidate`."""
    programs, verdicts = args.out / "programs.jsonl", args.out / "verdicts.jsonl"
    write_rows(programs, rows)
    files = ["--input", programs, "--output", verdicts]
    subprocess.run(
        [args.stitch, "score", *args.overrides, f"sandbox.target={args.target}", *files], check=True
    )
    return read_rows(verdicts)


def as_reply(program: str) -> str:
    return f"```python\n{program}```"


def train_tokenizer(
    rows: list[Row], model: Path, apart: str, longest: int | None, whole: Sequence[str] = ()
) -> Tokenizer:
    """Merges span spaces, but neither lines nor matches of `apart`. Each text of `whole` is one token."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split("\n", "merged_with_previous"),
            pre_tokenizers.Split(Regex(apart), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    templates = [path.read_text() for path in sorted((DATA / "quickstart/prompts").iterdir())]
    texts = [text for row in rows for text in (row["reference"], row["reply"], row.get("feedback", ""))]
    for part in whole:
        texts = [text.replace(part, "\n") for text in texts]
    trainer = trainers.BpeTrainer(
        vocab_size=json.loads(model.read_text())["vocab_size"] - len(whole),
        special_tokens=[END, "<|user|>", "<|coder|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        max_token_length=longest,
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts + templates * (len(rows) // 2), trainer)
    tokenizer.add_tokens(list(whole))
    return tokenizer


def write_tokenizer(tokenizer: Tokenizer, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": END, "chat_template": CHAT_TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
