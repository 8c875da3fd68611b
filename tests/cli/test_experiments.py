"""Rewards as data, rescore and sweep."""

import csv
import json
import shutil
import statistics

import pytest
from chats import judgement
from harness import ROOT, refusal, rows, stitch, torchrun, write_rows
from scripted import scripted

TERMS = """
def shape(reply, task, verdict):
    print("This must not reach the channel.")
    return {"letters": len(reply), "repairs": task["skill"] == "optimize" and verdict["status"] == "correct"}

def broken(reply, task, verdict):
    return 1 / 0
"""


def rescore(run, *arguments):
    return json.loads(stitch("rescore", run, *arguments).stdout)


@pytest.fixture
def short_run(quickstart, tmp_path):
    """The quickstart's first step."""
    run = tmp_path / "run"
    run.mkdir()
    shutil.copy(quickstart / "config.yaml", run)
    write_rows(run / "samples.jsonl", rows(quickstart / "samples.jsonl")[:64])
    return run


def test_an_unchanged_configuration_gives_every_logged_reward_exactly(quickstart, tmp_path):
    summary = rescore(quickstart, "--output", tmp_path / "again.jsonl")
    assert (summary["samples"], summary["judged_again"], summary["reordered"]) == (40 * 64, 0, [])
    for again, logged in zip(rows(tmp_path / "again.jsonl"), rows(quickstart / "samples.jsonl"), strict=True):
        assert again == {**logged, "logged_reward": logged["reward"], "logged_advantage": logged["advantage"]}
        assert sum(logged["terms"].values()) == pytest.approx(logged["reward"])


@pytest.mark.parametrize("file", sorted((ROOT / "configs/reward").glob("*.yaml")), ids=lambda file: file.stem)
def test_each_shipped_reward_applies_to_a_run(short_run, file):
    summary = rescore(short_run, "-c", file)
    if file.stem != "no-clip":  # Whether any program reaches the clip depends on the machine.
        assert (summary["changed_rewards"] > 0) == (file.stem != "paper")


def test_groups_that_change_their_order_are_listed(short_run):
    summary = rescore(short_run, "-c", "configs/reward/correctness-only.yaml", "reward.credit.wrong=0.25")
    assert summary["reordered_groups"] == len(summary["reordered"]) > 0
    for group in summary["reordered"]:
        logged = [row for row in rows(short_run / "samples.jsonl") if row["group"] == group["group"]]
        assert group["before"] == [row["reward"] for row in logged]
        assert group["after"] == [{"correct": 1, "wrong": 0.25}.get(row["status"], 0) for row in logged]
    assert summary["reward/mean"]["before"] == pytest.approx(
        statistics.mean(row["reward"] for row in rows(short_run / "samples.jsonl"))
    )
    assert "runs no program again" in refusal("rescore", short_run, "sandbox.baseline=compile")
    assert "is the input file" in refusal("rescore", short_run, "--output", short_run / "samples.jsonl")


def test_the_judge_is_asked_again_only_about_other_texts(short_run, tmp_path):
    asked = []

    def judge(request):
        asked.append(request)
        return judgement(4)

    with scripted(judge) as url:
        settings = [f"reward.judge.endpoint={url}", "reward.judge.model=critic", "reward.judge.cache=false"]
        correct = rescore(short_run, *settings, "--output", tmp_path / "judged.jsonl")["judged_again"]
        assert correct > 0 and "class Model(" in asked[-1]["messages"][-1]["content"]
        (tmp_path / "judged.jsonl").replace(short_run / "samples.jsonl")
        asked.clear()
        rescore(short_run, *settings, "reward.dimensions.operator_coverage.weight=3")
        assert not asked
        assert (
            rescore(short_run, *settings, "reward.dimensions.operator_coverage.text=All of it?")[
                "judged_again"
            ]
            == correct
        )
    assert "All of it?" in asked[-1]["messages"][0]["content"]


def test_a_run_in_progress_is_rescored_up_to_its_last_whole_group(short_run):
    with (short_run / "samples.jsonl").open("a") as log:
        log.write('{"step": 1, "still being wri')
    summary = rescore(short_run)
    assert (summary["samples"], summary["changed_rewards"], summary["changed_advantages"]) == (64, 0, 0)


def test_the_users_terms_are_weighted_logged_and_rescored(tiny, shared_worker, tmp_path):
    (tmp_path / "my terms.py").write_text(TERMS)
    settings = [
        f"reward.terms={tmp_path}/my terms.py:shape",
        "reward.term_weights.letters=-1e-3",
        "reward.credit.wrong=0.5",
    ]
    stitch(
        "train",
        *tiny,
        shared_worker,
        *settings,
        "train.steps=1",
        f"run.dir={tmp_path}/run",
        launcher=torchrun(2),
    )
    samples = rows(tmp_path / "run/samples.jsonl")
    for row in samples:
        repairs = row["skill"] == "optimize" and row["status"] == "correct"
        expected = {"correct": 1.3, "wrong": 0.5}.get(row["status"], 0) + repairs - len(row["reply"]) / 1000
        assert row["reward"] == pytest.approx(expected)
    assert rows(tmp_path / "run/metrics.jsonl")[0]["term/letters"] == pytest.approx(
        sum(len(row["reply"]) for row in samples) / 15
    )
    summary = rescore(tmp_path / "run")
    assert (summary["changed_rewards"], summary["changed_advantages"]) == (0, 0)
    assert "broken, line 7: ZeroDivisionError" in refusal(
        "rescore", tmp_path / "run", f"reward.terms={tmp_path}/my terms.py:broken"
    )

    (tmp_path / "my terms.py").write_text(TERMS.replace("len(reply)", "len(reply) + 7"))
    summary = rescore(tmp_path / "run", "--output", tmp_path / "shifted.jsonl")
    assert (summary["changed_rewards"], summary["changed_advantages"]) == (15, 0)
    assert rows(tmp_path / "shifted.jsonl")[0]["reward_files"] != samples[0]["reward_files"]


def test_a_sweep_outlives_a_failure_and_then_does_only_what_is_left(quickstart, shared_worker, tmp_path):
    launcher, out, file = tmp_path / "launch", tmp_path / "my sweep", tmp_path / "sweep.yaml"
    launcher.write_text(f"""
echo "$2" >> {tmp_path}/calls
case "$*" in *eval*seed-2*) mkdir {tmp_path}/once 2>/dev/null && echo 'No node is free.' >&2 && exit 3 ;; esac
exec "$@"
""")
    file.write_text(f"""
dir: {out}
base: configs/quickstart.yaml
devices: [cpu, cpu]
launcher: sh {launcher}
set:
  model.path: {quickstart}/final
  {shared_worker.replace("=", ": ")}
  data: {{feedback: [], samples_per_skill: 1}}
  train: {{steps: 1, prompts: 1}}
eval: {{reward.speedup: none, reward.lambda: 0, eval.replies: 4}}
variants:
  "=rich": {{reward.tau: 4}}
grid:
  run.seed: [1, 2]
""")

    def summary():
        return list(csv.DictReader((out / "summary.csv").read_text().splitlines()))

    assert "cannot exceed" in refusal("sweep", file, "train.mini_batch=2") and not out.exists()
    stitch("sweep", file, status=1)
    assert [(row["variant"], row["run.seed"], row["status"]) for row in summary()] == [
        ("'=rich", "1", "done"),
        ("'=rich", "2", "failed"),
    ]
    assert "No node is free." in summary()[1]["error"]
    table = stitch("sweep", file).stdout
    assert sorted((tmp_path / "calls").read_text().split()) == ["eval"] * 3 + ["train"] * 2
    assert " +- " in table.splitlines()[1]
    # The arm's own tau is no part of its evaluation.
    assert all(
        float(row["reward/mean"]) == pytest.approx(1.3 * float(row["correct_rate"])) for row in summary()
    )
    assert any(float(row["correct_rate"]) for row in summary())


def test_a_sweep_notices_an_edited_rubric_or_term(tmp_path):
    launcher, out, file = tmp_path / "launch", tmp_path / "sweep", tmp_path / "sweep.yaml"
    rubric, terms = tmp_path / "rubric.yaml", tmp_path / "terms.py"
    shutil.copy(ROOT / "data/rubric.yaml", rubric)
    terms.write_text(TERMS)
    launcher.write_text(f"""
echo "$2" >> {tmp_path}/calls
mkdir -p {out}/run/final
printf '{{\\n"correct_rate": 1}}\\n'
""")
    file.write_text(f"""
dir: {out}
launcher: sh {launcher}
set: {{model.shape: data/quickstart/model.json, reward.terms: "{terms}:shape", agents.coder.model: served}}
eval: {{reward.rubric: {rubric}, reward.terms: []}}
""")
    stitch("sweep", file)
    assert "served" not in (out / "run/sweep/eval.yaml").read_text()
    rubric.write_text(rubric.read_text().replace("weight: 1", "weight: 2", 1))
    stitch("sweep", file)
    assert (tmp_path / "calls").read_text().split() == ["train", "eval", "eval"]
    terms.write_text(TERMS.replace("len(reply)", "0"))
    assert "has changed since it was trained" in refusal("sweep", file)

    shutil.rmtree(out)
    launcher.write_text("exit 1")
    stitch("sweep", file, status=1)
    terms.write_text(TERMS)
    stitch("sweep", file, status=1)  # Nothing was trained with the earlier term.
    (out / "run/checkpoints/step-00000001").mkdir(parents=True)
    terms.write_text(TERMS.replace("len(reply)", "1"))
    assert "has changed since it was trained" in refusal("sweep", file)


def test_a_sweep_never_evaluates_an_adapter_on_other_random_weights(tmp_path):
    file = tmp_path / "sweep.yaml"
    file.write_text(
        f"dir: {tmp_path}/out\nset: {{model.shape: data/quickstart/model.json}}\ngrid: {{run.seed: [0, 1]}}"
    )
    assert "other random weights" in refusal("sweep", file, "--dry-run")
    stitch("sweep", file, "model.lora.rank=0", "--dry-run")


def test_tasks_load_from_parquet_with_other_column_names(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    from pyarrow import parquet

    source = (ROOT / "data/quickstart/tasks/hinge.py").read_text()
    parquet.write_table(
        pyarrow.table({"título": ["a"], "pytorch": [source], "blob": [b"\xff"]}), tmp_path / "t.parquet"
    )
    audit = ["tasks", "audit", f"data.tasks={tmp_path}/t.parquet", "data.columns.reference=pytorch"]
    finding = json.loads(stitch(*audit, "data.columns.task=título", "sandbox.target=cpu").stdout)
    assert (finding["task"], finding["finding"]) == ("a", "sound")
    assert json.loads(stitch("tasks", "list", *audit[2:]).stdout)["split"] == "train"
    assert "has no column part" in refusal(*audit, "data.columns.split=part")
    (tmp_path / "t.parquet").write_text("no table")
    assert "cannot read" in refusal(*audit)
