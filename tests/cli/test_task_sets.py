"""Which tasks a set holds, and which of them are held out."""

import json
import shutil

import pytest
from harness import ROOT, refusal, rows, stitch, write_rows
from serving import REFERENCE


def source(number):
    """A task that no other number gives."""
    return REFERENCE.replace("return x", f"return {number}.5 * x")


def write_tasks(folder, *names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(source(number))
    return f"data.tasks={folder}"


def listed(*settings, field="split"):
    return [json.loads(line)[field] for line in stitch("tasks", "list", *settings).stdout.splitlines()]


@pytest.mark.parametrize("folder", ["held-out", "Held_Out"])
def test_a_folder_holds_its_tasks_out_however_it_is_spelled(tmp_path, folder):
    assert sorted(listed(write_tasks(tmp_path, "a.py", f"{folder}/b.py"))) == ["held_out", "train"]


def test_a_row_can_hold_its_task_out(tmp_path):
    file = write_rows(tmp_path / "tasks.jsonl", [{"code": source(0)}, {"code": source(1), "held_out": True}])
    assert sorted(listed(f"data.tasks={file}")) == ["held_out", "train"]


def test_a_copy_of_a_held_out_task_with_renamed_variables_is_not_trained_on(tmp_path):
    tasks = write_tasks(tmp_path, "a.py", "held_out/b.py", "copy.py")
    shutil.copy(ROOT / "tests/tasks/files/named.txt", tmp_path / "held_out/b.py")
    shutil.copy(ROOT / "tests/tasks/files/renamed.txt", tmp_path / "copy.py")
    assert listed(tasks).count("train") == 1


def test_the_recipe_holds_out_fifty_problems_of_which_ten_are_of_level_3(tmp_path):
    names = [f"level{index // 100 + 1}/{index % 100 + 1}_A.py" for index in range(250)]
    recipe = ["-c", "configs/qwen3-32b-8xh200.yaml", write_tasks(tmp_path, *names)]
    tasks = zip(listed(*recipe, field="level"), listed(*recipe), strict=True)
    assert sorted(level for level, split in tasks if split == "held_out") == [1] * 20 + [2] * 20 + [3] * 10


def test_a_held_out_folder_among_the_tasks_is_sampled_once(stored, small_run):
    tasks = write_tasks(stored / "set", "level1/a.py", "level3/b.py")
    stitch("eval", *small_run, tasks, f"data.held_out={stored}/set/level3", "--output", stored / "out.jsonl")
    assert [row["task"] for row in rows(stored / "out.jsonl")] == ["level3/b"] * 2


def test_a_link_to_its_own_folder_multiplies_no_task(tmp_path):
    (tmp_path / "latest").symlink_to(".")
    assert listed(write_tasks(tmp_path, "a.py"), field="task") == ["a"]


def test_level_4_is_a_level(tmp_path):
    assert listed(write_tasks(tmp_path, "level4/a.py"), field="level") == [4]


def test_a_task_with_an_unclosed_bracket_is_named(tmp_path):
    (tmp_path / "slip.py").write_text("A = (1,\n" + REFERENCE)
    assert "slip.py is not a task" in refusal("tasks", "list", write_tasks(tmp_path, "a.py"))


def test_a_dangling_link_is_named(tmp_path):
    (tmp_path / "b.py").symlink_to("gone.py")
    assert "b.py is a link to gone.py" in refusal("tasks", "list", write_tasks(tmp_path, "a.py"))


def test_feedback_under_other_column_names_is_refused(tmp_path):
    file = write_rows(tmp_path / "f.jsonl", [{"reference": REFERENCE, "before": "p", "log": "f"}])
    assert "f.jsonl:1: a feedback sample needs" in refusal(
        "tasks", "list", write_tasks(tmp_path, "a.py"), f"data.feedback={file}"
    )


@pytest.mark.parametrize(
    ("fields", "columns"),
    [
        (
            {"text": REFERENCE, "before": "p", "log": "f"},
            ["data.columns.reference=text", "data.columns.program=before", "data.columns.feedback=log"],
        ),
        ({"reference": REFERENCE, "program": "p", "feedback": "f", "speedup": 0.0}, []),
    ],
    ids=["named columns", "no speedup"],
)
def test_feedback_from_other_programs_is_taken(tmp_path, fields, columns):
    file = write_rows(tmp_path / "f.jsonl", [fields])
    log = stitch("tasks", "list", write_tasks(tmp_path, "a.py"), f"data.feedback={file}", *columns).stderr
    assert "feedback samples: 1 for training" in log
