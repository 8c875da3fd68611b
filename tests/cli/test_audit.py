import json

import pytest
from harness import ROOT, needs_gpu, refusal, stitch, write_rows

TASKS = ROOT / "tests/sandbox/tasks"


def audit(folder, names, *settings, field="finding"):
    given = [{"id": name, "reference": (TASKS / f"{name}.py").read_text()} for name in names]
    source = write_rows(folder / "tasks.jsonl", given)
    lines = stitch(
        "tasks", "audit", f"data.tasks={source}", "sandbox.target=cpu", *settings
    ).stdout.splitlines()
    return {row["task"]: row[field] for row in map(json.loads, lines)}


def test_the_audit_finds_each_kind_of_bad_task(tmp_path):
    expected = {
        "raises": "broken",
        "random": "random",
        "constant": "constant",
        "unstable": "unstable",
        "identity": "guessable",
        "block": "sound",
    }
    assert audit(tmp_path, expected) == expected


def test_strict_mends_tasks_that_can_be_guessed_under_kernelbench(tmp_path):
    names = ["relu", "softmax"]
    assert audit(tmp_path, names, "sandbox.profile=kernelbench") == dict.fromkeys(names, "guessable")
    assert audit(tmp_path, names) == dict.fromkeys(names, "sound")


@pytest.mark.parametrize("target", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_no_mutant_passes_although_the_output_is_faint(tmp_path, target):
    assert audit(tmp_path, ["faint"], f"sandbox.target={target}", field="surviving_mutants") == {"faint": []}


def test_mutants_that_change_the_function_and_pass_are_reported(tmp_path):
    # KernelBench's tolerance is absolute. The last ReLU changes nothing, so it is no finding.
    survivors = audit(tmp_path, ["faint"], "sandbox.profile=kernelbench", field="surviving_mutants")["faint"]
    assert {"the first bias", "the first activation"} < set(survivors)
    assert "the last activation" not in survivors


def test_the_audit_names_a_missing_task_set(tmp_path):
    assert "nowhere" in refusal("tasks", "audit", f"data.tasks={tmp_path}/nowhere")


@pytest.mark.long
def test_the_projects_own_tasks_are_sound():
    findings = map(json.loads, stitch("tasks", "audit").stdout.splitlines())
    assert [row for row in findings if row["finding"] != "sound"] == []
