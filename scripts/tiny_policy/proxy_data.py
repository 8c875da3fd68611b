"""Writes the proxy's data: tasks, programs with their real feedback, replies and a tokenizer."""

import argparse
import random
import subprocess
from collections import defaultdict

import corpus
from corpus import DATA, Row
from proxy_programs import Choices, Task, Writer

TASKS = 3000
HELD_OUT_TASKS = 120
# No task with both operators of a pair is in the warm start or in training.
HELD_OUT_PAIRS = [
    {"rms", "tanh"},
    {"layernorm", "leaky"},
    {"centre", "parabola"},
    {"peak", "sine"},
    {"product", "softsign"},
    {"softmax", "cap"},
    {"logsoftmax", "square"},
    {"silu", "hypot"},
]
SCORED_TASKS = {"train": 120, "held_out": 15}
PROGRAMS_A_TASK = 2
EXAMPLES = 20000
OPTIMIZE_SHARE = 0.3
NUMBERS = r"\d\.\d+|\d\d+"

Scored = tuple[Task, Choices, Row]


def synthesise(args: argparse.Namespace) -> dict[str, list[Task]]:
    """By split. They are the same for every seed."""
    folder = args.out / "synthetic"
    order = ["--catalogue", str(DATA / "proxy/catalogue.yaml"), "--count", str(TASKS), "--out", str(folder)]
    subprocess.run([args.stitch, "tasks", "synth", "--no-audit", *order], check=True, stdout=subprocess.PIPE)
    splits: dict[str, list[Task]] = {"train": [], "held_out": []}
    for file in sorted(folder.glob("*/*.py"), key=lambda file: file.name):
        task = Task(f"{file.parent.name}/{file.stem}", file.read_text())
        is_new = any(pair <= set(task.operators) for pair in HELD_OUT_PAIRS)
        splits["held_out" if is_new else "train"].append(task)
    del splits["held_out"][HELD_OUT_TASKS:]
    return splits


def score_programs(writer: Writer, splits: dict[str, list[Task]], args: argparse.Namespace) -> list[Scored]:
    """These too are the same for every seed, and are scored once."""
    rng = random.Random(0)
    tasks = [task for split, count in SCORED_TASKS.items() for task in splits[split][:count]]
    cases = [(task, Choices.draw(task, rng)) for task in tasks for _ in range(PROGRAMS_A_TASK)]
    rows: list[Row] = [
        {"id": str(index), "reference": task.reference, "candidate": writer.program(task, choices)}
        for index, (task, choices) in enumerate(cases)
    ]
    done = (args.out / "feedback.jsonl").exists()
    verdicts = corpus.read_rows(args.out / "verdicts.jsonl") if done else corpus.score(rows, args)
    scored = [(*case, verdict) for case, verdict in zip(cases, verdicts, strict=True)]
    for task, choices, verdict in scored:
        if choices.is_correct and verdict["status"] not in ("correct", "bad_task"):
            raise SystemExit(f"a right program for {task.id} is {verdict['status']}: {verdict['feedback']}")
    return [one for one in scored if one[2]["reward"] is not None]


def sample_of(writer: Writer, task: Task, choices: Choices, verdict: Row) -> Row:
    earlier = {
        "program": writer.program(task, choices),
        **{key: verdict[key] for key in ("feedback", "speedup")},
    }
    return {"id": task.id, "reference": task.reference, "skill": "optimize", **earlier}


def examples(
    writer: Writer, tasks: list[Task], scored: list[Scored], rng: random.Random
) -> list[tuple[Choices, Row]]:
    """An earlier program borrows the feedback of a scored one of its kind, so that any task will do."""
    verdicts = defaultdict(list)
    for task, choices, verdict in scored:
        if task in tasks:
            verdicts[choices.kind].append(verdict)
    cases: list[tuple[Task, Choices, Row]] = []
    for task in rng.choices(tasks, k=EXAMPLES):
        choices = Choices.draw(task, rng)
        prompt = {"id": task.id, "reference": task.reference, "skill": "generate"}
        if rng.random() < OPTIMIZE_SHARE:
            verdict = rng.choice(verdicts[choices.kind])
            prompt = sample_of(writer, task, choices, verdict)
            choices = choices.after(verdict, task, rng)
        cases.append((task, choices, prompt))
    return [
        (choices, prompt | {"reply": corpus.as_reply(writer.program(task, choices))})
        for task, choices, prompt in cases
    ]


def main() -> None:
    args = corpus.argument_parser(__doc__).parse_args()
    writer = Writer(args.target)
    splits = synthesise(args)
    rows = [
        {"task": task.id, "level": int(task.id[5]), "split": split, "reference": task.reference}
        for split, tasks in splits.items()
        for task in tasks
    ]
    corpus.write_rows(args.out / "tasks.jsonl", rows)
    scored = score_programs(writer, splits, args)
    corpus.write_rows(args.out / "feedback.jsonl", (sample_of(writer, *one) for one in scored))

    taught = examples(writer, splits["train"], scored, random.Random(args.seed))
    replies = [row for _, row in taught]
    tokenizer = corpus.train_tokenizer(
        replies, DATA / "proxy/model.json", NUMBERS, None, writer.boilerplate()
    )
    corpus.write_tokenizer(tokenizer, args.out / "tokenizer")
    corpus.write_rows(
        args.out / "correct-replies.jsonl", (row for choices, row in taught if choices.is_correct)
    )
    corpus.write_rows(args.out / "replies.jsonl", replies)


if __name__ == "__main__":
    main()
