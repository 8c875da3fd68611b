"""Writes the quickstart's data: programs of mixed quality, their real feedback, replies and a tokenizer."""

import argparse
import json
import random
from dataclasses import dataclass, replace
from string import Template
from typing import Any

import corpus
from corpus import Row

DATA = corpus.DATA / "quickstart"
EXAMPLES_A_SKILL = 1600
LEAST_REPLY_TOKENS = 40
# The fast and the slow way: compiler flags on a CPU, the number of blocks on a GPU.
SPEEDS = {"cpu": ('["-O3", "-ffast-math"]', '["-O0"]'), "cuda": ("(n + 255) / 256", "1")}


@dataclass(frozen=True)
class Flaws:
    broken: bool = False
    copied: bool = False
    mistake: int | None = None  # Which of the task's wrong expressions it uses.
    slow: bool = False
    trivial: bool = False  # Its kernel replaces one light operator, and PyTorch does the rest.

    @staticmethod
    def draw(rng: random.Random, trivial_share: float) -> "Flaws":
        """Flaws that leave about one program in five correct, beside the trivial ones."""
        if trivial_share and rng.random() < trivial_share:
            return Flaws(broken=rng.random() < 0.3, slow=rng.random() < 0.5, trivial=True)
        mistake = rng.choice([None, None, 0, 0, 1])
        return Flaws(rng.random() < 0.3, rng.random() < 0.3, mistake, rng.random() < 0.5)


# Each earlier program has one flaw or none. Beside it: its verdict, and what a reply to that must mend.
EARLIER: list[tuple[Flaws, str, dict[str, Any]]] = [
    (Flaws(), "correct", {"slow": False}),
    (Flaws(slow=True), "correct", {"slow": False}),
    (Flaws(broken=True), "compile_error", {"broken": False}),
    (Flaws(copied=True), "no_kernel", {"copied": False}),
    (Flaws(mistake=0), "wrong", {"mistake": None}),
    (Flaws(mistake=1), "wrong", {"mistake": None}),
]


class Writer:
    """Writes programs for the quickstart's tasks."""

    def __init__(self, target: str) -> None:
        self._speeds = SPEEDS[target]
        self._template = Template((DATA / f"program-{target}.txt").read_text())
        self._expressions = json.loads((DATA / "expressions.json").read_text())
        self.references = {task: (DATA / "tasks" / f"{task}.py").read_text() for task in self._expressions}

    def program(self, task: str, flaws: Flaws) -> str:
        expressions = self._expressions[task]
        pytorch = self.references[task].split("return ")[1].splitlines()[0]
        expression = expressions["right"] if flaws.mistake is None else expressions["wrong"][flaws.mistake]
        result = pytorch if flaws.copied else "run(x)"
        if flaws.trivial:
            expression, result = expressions["trivial"]["kernel"], expressions["trivial"]["rest"]
        return self._template.substitute(
            semicolon="" if flaws.broken else ";",
            expression=expression,
            speed=self._speeds[flaws.slow],
            result=result,
        )

    def reply(self, task: str, flaws: Flaws) -> str:
        return corpus.as_reply(self.program(task, flaws))


def feedback_samples(writer: Writer, args: argparse.Namespace) -> list[Row]:
    """For each task, each of EARLIER with what the sandbox really says about it."""
    cases = [(task, flaws, status) for task in writer.references for flaws, status, _ in EARLIER]
    rows: list[Row] = [
        {
            "id": f"{task}-{index}",
            "reference": writer.references[task],
            "candidate": writer.program(task, flaws),
        }
        for index, (task, flaws, _) in enumerate(cases)
    ]
    for row, (task, _, status), verdict in zip(rows, cases, corpus.score(rows, args), strict=True):
        if verdict["status"] != status:
            raise SystemExit(
                f"{row['id']} should be {status}, but is {verdict['status']}: {verdict['feedback']}"
            )
        row.update(
            id=task, program=row.pop("candidate"), feedback=verdict["feedback"], speedup=verdict["speedup"]
        )
    return rows


def examples(writer: Writer, samples: list[Row], rng: random.Random, trivial_share: float) -> list[Row]:
    """An optimize reply mends what its feedback names, and is as careless about the rest as any other."""
    rows: list[Row] = []
    for index in range(EXAMPLES_A_SKILL):
        sample = samples[index % len(samples)]
        mended = replace(Flaws.draw(rng, trivial_share), **EARLIER[index % len(EARLIER)][2])
        rows.append({**sample, "skill": "optimize", "reply": writer.reply(sample["id"], mended)})
        reply = writer.reply(sample["id"], Flaws.draw(rng, trivial_share))
        rows.append(
            {"id": sample["id"], "reference": sample["reference"], "skill": "generate", "reply": reply}
        )
    return rows


def main() -> None:
    parser = corpus.argument_parser(__doc__)
    parser.add_argument(
        "--trivial-share", type=float, default=0, help="of programs that replace only one operator"
    )

    args = parser.parse_args()

    args.out.mkdir(parents=True, exist_ok=True)
    writer = Writer(args.target)
    samples = feedback_samples(writer, args)
    rows = examples(writer, samples, random.Random(args.seed), args.trivial_share)
    tokenizer = corpus.train_tokenizer(rows, DATA / "model.json", apart=";", longest=24)
    shortest = min(len(tokenizer.encode(reply).ids) for reply in {row["reply"] for row in rows})
    if shortest < LEAST_REPLY_TOKENS:
        raise SystemExit(f"a reply has only {shortest} tokens")
    corpus.write_tokenizer(tokenizer, args.out / "tokenizer")
    corpus.write_rows(args.out / "feedback.jsonl", samples)
    corpus.write_rows(args.out / "replies.jsonl", rows)


if __name__ == "__main__":
    main()
