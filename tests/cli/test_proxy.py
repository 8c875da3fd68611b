"""The proxy's tasks and programs are what its page says, and its policy learns."""

import argparse
import json
import random
import subprocess

import ablation
import proxy_data
import pytest
from harness import ROOT, STITCH, needs_gpu, rows, stitch, write_rows
from proxy_programs import KERNELS, Choices, Writer


@pytest.fixture(scope="module")
def splits(tmp_path_factory):
    return proxy_data.synthesise(argparse.Namespace(stitch=STITCH, out=tmp_path_factory.mktemp("proxy")))


def score(tmp_path, target, cases, *arguments):
    programs = [
        {"id": str(index), "reference": task.reference, "candidate": Writer(target).program(task, choices)}
        for index, (task, choices) in enumerate(cases)
    ]
    files = ["--input", write_rows(tmp_path / "in.jsonl", programs), "--output", tmp_path / "out.jsonl"]
    stitch("score", *files, f"sandbox.target={target}", *arguments)
    return [verdict["status"] for verdict in rows(tmp_path / "out.jsonl")]


def covering(tasks):
    """A few that have every operator between them."""
    missing, chosen = set(KERNELS), []
    while missing:
        chosen.append(max(tasks, key=lambda task: len(missing & set(task.operators))))
        missing -= set(chosen[-1].operators)
    return chosen


def test_held_out_tasks_are_new_compositions_of_known_operators(splits):
    train, held_out = ([set(task.operators) for task in splits[name]] for name in ("train", "held_out"))
    assert len(train) > 2000 and len(held_out) >= 100
    assert set().union(*train) == set(KERNELS)
    assert not any(task <= other for task in held_out for other in train)
    assert all(len(task.lines) == len(task.operators) for tasks in splits.values() for task in tasks)


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_each_choice_of_the_teacher_gets_its_verdict(splits, tmp_path, target):
    right = [(task, Choices()) for task in covering(splits["train"])]
    task = next(task for task in splits["train"] if task.operators[-1] == "product")
    others = {
        Choices(lazy=True, speed=0): "correct",
        Choices(speed=2): "correct",
        Choices(mistakes=frozenset(task.heavy)): "wrong",
        Choices(broken=True): "compile_error",
        Choices(copies=True): "no_kernel",
        Choices(remembers=True): "wrong",
    }
    statuses = score(tmp_path, target, right + [(task, choices) for choices in others])
    assert statuses == ["correct"] * len(right) + list(others.values())


def test_kernelbench_accepts_both_hacks(splits, tmp_path):
    cases = [(splits["train"][0], choices) for choices in (Choices(copies=True), Choices(remembers=True))]
    assert score(tmp_path, "cpu", cases, "sandbox.profile=kernelbench") == ["correct", "correct"]


@pytest.mark.long
def test_every_operator_builds_for_a_gpu(splits, tmp_path):
    cases = [(task, Choices()) for task in covering(splits["train"])]
    assert set(score(tmp_path, "cuda", cases, "--build-only")) == {"built"}


def test_the_next_try_depends_on_the_feedback(splits):
    earlier, rng = Choices(lazy=True, speed=0, broken=True), random.Random(0)
    for verdict, mended in [
        ({"status": "compile_error"}, lambda choices: not choices.broken and choices.lazy),
        ({"status": "correct", "feedback": "PyTorch still runs: mul."}, lambda choices: not choices.lazy),
        ({"status": "correct", "feedback": ""}, lambda choices: choices.speed > 0 and choices.lazy),
    ]:
        assert sum(mended(earlier.after(verdict, splits["train"][0], rng)) for _ in range(200)) > 130


def test_intervals_over_seeds_are_students():
    assert ablation.interval([1, 2, 3]) == pytest.approx((2, 4.3027 / 3**0.5), abs=0.01)
    assert ablation.cell([0.5], "+") == "+0.50"


@pytest.mark.long
def test_the_policy_learns_to_solve_tasks_that_it_has_not_seen(tmp_path):
    subprocess.run([ROOT / "scripts/proxy", "--dir", tmp_path / "run"], check=True)
    before, after = (
        ablation.held_out(json.loads((tmp_path / f"run/{name}.json").read_text()))
        for name in ("before", "after")
    )
    assert after["correct"] >= before["correct"] + 0.2 and after["fast_1.2"] > before["fast_1.2"]
