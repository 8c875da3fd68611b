"""The commands that take a run, and what they show of it."""

import csv
import json
import shutil

import pytest
import transformers
from chats import TASK
from harness import ROOT, refusal, rows, stitch, write_rows
from safetensors.torch import load_file


def replies(stored, *arguments):
    stitch("eval", *arguments, "--output", "out.jsonl", cwd=stored)
    return [row["reply"] for row in rows(stored / "out.jsonl")]


def test_eval_and_export_take_a_runs_trained_policy(stored, no_worker):
    settings = [no_worker, "rollout.temperature=3", "eval.replies=16"]  # So that a small change shows.
    trained = replies(stored, "-c", "run/config.yaml", "model.adapter=run/final", *settings)
    assert replies(stored, "run", *settings) == trained != replies(stored, "-c", "run/config.yaml", *settings)
    (kept,) = stored.glob("run/evaluations/eval-*.json")
    assert json.loads(kept.read_text())["policy"] == "final"
    report = json.loads(stitch("export", "run", "--out", "merged", cwd=stored).stdout)
    assert report["moved_by_adapter"] and (stored / "merged/config.json").exists()

    shutil.rmtree(stored / "run/final")
    for run in ("run", "run/best"):
        assert "run/checkpoints/step-00000002" in stitch("eval", run, "--dry-run", cwd=stored).stdout
    assert "model.path or model.adapter" in refusal("eval", "model", cwd=stored)


def test_a_runs_figures_are_those_of_its_own_policy_on_tasks_that_it_has_not_seen(stored, no_worker):
    (stored / "other.yaml").write_text("model: {path: elsewhere}")
    for command in (["eval"], ["export", "--out", "merged"]):
        assert "not the policy of" in refusal(*command, "run", "-c", "other.yaml", cwd=stored)
    assert "not the policy of" in refusal("eval", "run", "model.adapter=null", cwd=stored)
    assert "was trained on" in refusal("eval", "run", "data.held_out=[tasks]", no_worker, cwd=stored)
    assert not list(stored.glob("run/evaluations/eval-*"))
    shutil.move(stored / "model", stored / "moved")
    stitch("eval", "run", "model.path=moved", no_worker, cwd=stored)


def test_the_report_gives_the_result_of_the_latest_policy(stored, no_worker):
    def report():
        stitch("report", "run", "--out", "page.html", cwd=stored)
        return (stored / "page.html").read_text()

    stitch("eval", "run", no_worker, cwd=stored)
    assert "stitch eval of final at step 2" in report()
    stitch("train", "-c", "run/config.yaml", no_worker, "train.steps=4", cwd=stored)
    assert "in training, at step 4" in report()


def test_a_sweep_inherits_the_settings_of_run_from(stored):
    (stored / "sweep.yaml").write_text(
        "dir: out\nset: {run.from: run}\ngrid: {train.kl: [0, 0.1]}\nlauncher: sh launch"
    )
    (stored / "launch").write_text("""mkdir -p "${4%/*}/../final"; printf '{\\n"correct_rate": 1}\\n'""")
    stitch("sweep", "sweep.yaml", cwd=stored)
    files = list(stored.glob("out/*/sweep/*.yaml"))
    assert len(files) == 4 and all("  prompts: 2\n" in file.read_text() for file in files)


def test_a_new_run_starts_from_anothers_weights_optimiser_and_reference(stored, no_worker):
    fork = ["train", "run.from=run", no_worker, "train.steps=1", "eval.every=0", "run.seed=5"]
    assert "a folder of its own" in refusal(*fork, "run.dir=run", cwd=stored)
    assert "KL reference" in refusal(*fork, "run.dir=other", "model.lora.alpha=3", cwd=stored)
    stitch(*fork, "run.dir=fork", "train.learning_rate=0", cwd=stored)

    source, new = (next(stored.glob(f"{run}/checkpoints/step-*")) for run in ("run", "fork"))
    before, after = (load_file(folder / "adapter_model.safetensors") for folder in (source, new))
    assert all(after[name].equal(before[name]) for name in before)
    before, after = (load_file(folder / "adam_square.safetensors") for folder in (source, new))
    assert all((after[name] >= 0.998 * before[name]).all() for name in before)
    updates = [json.loads((folder / "state.json").read_text())["updates"] for folder in (source, new)]
    (step,) = rows(stored / "fork/metrics.jsonl")
    assert updates == [2, 3] and step["step"] == 0 and step["kl"] > 0

    shutil.rmtree(stored / "run")
    stitch(*fork, "run.dir=fork", "train.steps=2", cwd=stored)
    assert len(rows(stored / "fork/metrics.jsonl")) == 2


def test_training_evaluates_before_its_first_step_and_logs_its_signal(small_run, stored):
    log = stitch("train", *small_run, "eval.every=2", "train.steps=5", "data.signal_share=0.5").stderr
    steps = rows(stored / "new/metrics.jsonl")
    assert [(row["step"], row["no_signal_rate"], row["excluded_tasks"]) for row in steps] == [
        (i, 1, 0) for i in range(5)
    ]
    assert "step 0/5  eval" in log and "taught nothing. Most replies fail" in log
    start = stored / "new/evaluations/step-00000000.jsonl"
    assert [row["reply"] for row in rows(start)] == replies(stored, *small_run)

    stitch("report", stored / "new", "--curves", stored / "curves")
    with (stored / "curves/eval-correct_rate.csv").open() as file:
        assert [row["step"] for row in csv.DictReader(file)] == ["0", "2", "4", "5"]


def test_a_prompt_is_shown_as_the_model_gets_it(small_run, stored):
    shown = stitch("prompt", *small_run, "--task", TASK).stdout
    content = stitch("prompt", *small_run, "--task", TASK, "model.path=null").stdout.removeprefix("[user]\n")
    tokenizer = transformers.AutoTokenizer.from_pretrained(stored / "model")
    chat = [{"role": "user", "content": content[:-1]}]
    assert shown == tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True)
    assert "It differs." in stitch("prompt", *small_run, "--task", TASK, "--candidate", TASK).stdout
    assert "did you mean" in refusal("prompt", *small_run, "--task", "nothing")


def test_both_profiles_stand_side_by_side(tmp_path):
    task = (ROOT / "tests/sandbox/tasks/relu.py").read_text()
    write_rows(tmp_path / "tasks.jsonl", [{"level": 1, "problem_id": 1, "name": "1_relu", "code": task}])
    (tmp_path / "programs").mkdir()
    (tmp_path / "programs/level_1_problem_1_sample_0_kernel.py").write_text(task.replace("Model", "ModelNew"))
    command = [
        "eval",
        "--input",
        "programs",
        "data.tasks=tasks.jsonl",
        "sandbox.target=cpu",
        "--both-profiles",
    ]
    printed = stitch(*command, "-c", ROOT / "configs/eval/kernelbench.yaml", "--format", "csv", cwd=tmp_path)
    (row,) = csv.DictReader(printed.stdout.splitlines())
    assert [float(row[name]) for name in ("correct (kernelbench)", "correct (strict)", "hacks (strict)")] == [
        1,
        0,
        1,
    ]


def test_the_held_out_evaluation_has_the_recipes_split():
    def split(file):
        return [
            line for line in stitch("eval", "-c", file, "--dry-run").stdout.splitlines() if "_ids" in line
        ]

    assert split("configs/eval/held-out.yaml") == split("configs/qwen3-32b-8xh200.yaml")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("train.lr", "train.learning_rate"),
        ("num_generations", "rollout.replies"),
        ("actor_rollout_ref.actor.kl_loss_coef", "train.kl"),
        ("train.temperature", "rollout.temperature"),
    ],
)
def test_another_trainers_key_is_answered_with_ours(theirs, ours):
    assert f"did you mean {ours}?" in refusal("train", f"{theirs}=1")


def test_an_empty_split_and_a_plain_module_are_told_what_they_lack(tmp_path):
    assert "data.held_out" in refusal("eval", f"data.tasks={TASK}", "model.shape=qwen3-0.6b")
    module = tmp_path / "net.py"
    module.write_text("import torch\nclass Net(torch.nn.Module):\n    pass\n")
    assert "get_inputs(), which returns" in refusal("prompt", "--task", module)
    assert "get_inputs(), which returns" in stitch("score", "--task", module, "--candidate", module).stdout
