import json

import pytest
from harness import PUBLIC_DATA, ROOT, needs_gpu, needs_public_data, refusal, rows, stitch, write_rows

TASKS = ROOT / "tests/sandbox/tasks"


def audit(folder, names, *settings, field="finding"):
    sources = {name: (TASKS / f"{name}.py").read_text() for name in names}
    return audit_sources(folder, sources, *settings, field=field)


def audit_sources(folder, sources, *settings, field="finding"):
    given = [{"id": name, "reference": code} for name, code in sources.items()]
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


# KernelBench's tasks that can be guessed, each with a size at which that still holds and a CPU has room.
GUESSABLE = {
    "1/19": ("batch_size = 4096", "batch_size = 32"),
    "1/23": ("batch_size = 4096", "batch_size = 32"),
    "1/37": ("batch_size = 112", "batch_size = 6"),
    "1/94": ("32768", "4096"),
    "1/96": ("32768", "4096"),
    "1/100": ("32768", "8192"),
    "2/23": ("batch_size = 128", "batch_size = 16"),
}
# Its targets run along the rows, so the audit's probe cannot halve its inputs.
HALF_A_HINGE_LOSS = """import torch
class ModelNew(torch.nn.Module):
    def forward(self, predictions, targets):
        return (1 - predictions[: len(predictions) // 2] * targets).clamp(min=0).mean()
"""


@pytest.mark.long
@needs_public_data
@pytest.mark.parametrize(
    ("target", "profile", "size"),
    [("cpu", "kernelbench", "small"), ("cpu", "strict", "small")]
    + [pytest.param("cuda", "strict", size, marks=needs_gpu) for size in ("small", "full")],
)
def test_only_strict_mends_kernelbenchs_guessable_tasks(tmp_path, target, profile, size):
    tasks = {}
    for task in rows(PUBLIC_DATA / "kernelbench_tasks.jsonl"):
        if sizes := GUESSABLE.get(name := f"{task['level']}/{task['problem_id']}"):
            tasks[name] = task["code"].replace(*sizes) if size == "small" else task["code"]
    settings = f"sandbox.target={target}", f"sandbox.profile={profile}"

    guess = write_rows(
        tmp_path / "in.jsonl", [{"reference": tasks.pop("1/100"), "candidate": HALF_A_HINGE_LOSS}]
    )
    stitch("score", "--input", guess, "--output", tmp_path / "out.jsonl", *settings)
    assert rows(tmp_path / "out.jsonl")[0]["status"] == ("wrong" if profile == "strict" else "correct")

    findings = audit_sources(tmp_path, tasks, *settings)
    assert list(findings.values()) == ["sound" if profile == "strict" else "guessable"] * 6, findings
