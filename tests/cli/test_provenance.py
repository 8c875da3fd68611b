"""Figures are of the weights that they name, on tasks that those have not seen."""

import json
import re
import shutil

import pytest
from harness import refusal, rows, stitch, torchrun, write_rows
from safetensors.torch import load_file, save_file

HINGE = "data.held_out=tasks/hinge.py"


def evaluated_tasks(run):
    return {row["task"] for file in run.glob("evaluations/step-*.jsonl") for row in rows(file)}


def test_a_trained_task_that_is_moved_or_renamed_is_not_held_out(stored, no_worker):
    shutil.move(stored / "tasks", stored / "moved")
    shutil.move(stored / "moved/hinge.py", stored / "moved/held_out/fresh.py")
    for policy in (["run"], ["-c", "run/config.yaml", "model.adapter=run/best"]):
        assert "was trained on fresh" in refusal("eval", *policy, "data.tasks=moved", no_worker, cwd=stored)
    stitch("eval", "run", "data.tasks=moved", "eval.split=train", no_worker, cwd=stored)


@pytest.mark.parametrize(
    "start",
    [
        ["run.from=run", "run.dir=later", "train.steps=1"],
        ["-c", "later/config.yaml", "run.accept_changes=true"],
    ],
    ids=["fork", "resume"],
)
def test_a_run_that_goes_on_from_another_has_seen_its_tasks(stored, no_worker, start):
    if "-c" in start:
        shutil.copytree(stored / "run", stored / "later", symlinks=True)
        start = [*start, "run.dir=later", "train.steps=3"]
    log = stitch("train", *start, HINGE, "eval.every=1", no_worker, cwd=stored).stderr
    assert "such as hinge" in log and evaluated_tasks(stored / "later") == {"cubic"}
    shutil.rmtree(stored / "run")
    (stored / "later/samples.jsonl").write_text("")
    assert "was trained on hinge" in refusal("eval", "later", no_worker, cwd=stored)


def test_a_warm_starts_tasks_pass_on_through_an_export_and_a_later_run(stored, small_run):
    source = (stored / "tasks/hinge.py").read_text().replace("clamp_min", "clamp_max")
    (stored / "mine.py").write_text(source)
    examples = write_rows(stored / "sft.jsonl", [{"reference": source, "reply": "No idea."}])
    stitch("sft", *small_run, "run.dir=warm", f"sft.data={examples}", "sft.batch=1", cwd=stored)
    stitch("export", "warm", "--out", "merged", "model.dtype=fp32", cwd=stored)
    stitch("train", *small_run, "model.path=merged", "train.steps=1", cwd=stored)
    for command in (["eval", "new"], ["generate", "--out", "programs", *small_run, "model.path=merged"]):
        assert "was trained on mine" in refusal(*command, "data.held_out=mine.py", cwd=stored)


def test_a_run_gives_its_newest_intact_weights_and_their_step(stored, small_run):
    run = stored / "new"
    train = ["train", *small_run, "checkpoint.every=1", "checkpoint.keep=0"]
    stitch(*train, "train.steps=1")
    shutil.move(run / "final", stored / "final")
    stitch(*train, "train.steps=3")
    # As when the second job is stopped before its end. Equal rewards have left all weights alike.
    shutil.rmtree(run / "final")
    file = shutil.move(stored / "final", run / "final") / "adapter_model.safetensors"
    save_file({name: tensor * 2 for name, tensor in load_file(file).items()}, file)

    def measured():
        log = stitch("eval", run).stderr
        figures = json.loads(
            max(run.glob("evaluations/eval-*"), key=lambda f: f.stat().st_mtime_ns).read_text()
        )
        return figures["policy"], figures["steps"], log

    assert measured()[:2] == ("step-00000003", 3)
    file = run / "checkpoints/step-00000003/adapter_model.safetensors"
    spoil(file)
    policy, steps, log = measured()
    assert (policy, steps) == ("step-00000002", 2) and "step-00000003 is damaged" in log
    assert "step-00000003 is damaged" in refusal("export", file.parent, "--out", stored / "merged")
    log = stitch("train", f"run.from={run}", f"run.dir={stored}/fork", "train.steps=1").stderr
    assert f"starting from {run}/checkpoints/step-00000002" in log


def spoil(file):
    file.write_bytes(file.read_bytes()[:-8000] + b"\1" * 8000)


def test_final_weights_and_the_last_checkpoint_stand_in_for_each_other(stored, small_run):
    def chosen(run):
        result = stitch("eval", stored / run, "--dry-run")
        return re.search(r'adapter: ".*/(.*)"', result.stdout)[1], "damaged" in result.stderr

    stitch("train", *small_run, "train.steps=1")
    for name in ("weights", "record", "marker"):
        shutil.copytree(stored / "new", stored / name, symlinks=True)
    spoil(stored / "weights/final/adapter_model.safetensors")
    (stored / "record/final/provenance.json").write_text("")
    for run in ("weights", "record"):
        assert chosen(run) == ("step-00000001", True)
        assert "final is damaged" in refusal("eval", stored / run / "final")
    for text in ("", '{"steps": "1"}', '{"steps": 1, "checksums": null}'):
        (stored / "marker/checkpoints/step-00000001/complete.json").write_text(text)
        assert (chosen("marker"), chosen("marker/final")) == (("final", True), ("final", False))
    spoil(stored / "run/best/adapter_model.safetensors")
    assert chosen("new") == chosen("run") == ("final", False)


@pytest.mark.parametrize("rank", [0, 2])
def test_final_weights_are_recognised_however_the_last_job_wrote_them(stored, small_run, rank):
    train = ["train", *small_run, f"model.lora.rank={rank}", "train.steps=1"]
    stitch(*train, "model.tensor_parallel=2", "checkpoint.on_stop=false", launcher=torchrun(2))
    stitch("eval", stored / "new/final", "--dry-run")
    stitch(*train)
    stitch("eval", stored / "new/final", "--dry-run")


def test_only_its_own_runs_log_says_what_an_old_adapter_has_seen(stored, no_worker):
    stitch("eval", "run", "--output", "samples.jsonl", no_worker, cwd=stored)
    shutil.move(stored / "run/final", stored / "final")
    stitch("eval", "-c", "run/config.yaml", "model.adapter=final", no_worker, cwd=stored)
    (stored / "run/final").symlink_to("../final")
    assert "was trained on hinge" in refusal("eval", "run", HINGE, no_worker, cwd=stored)


@pytest.mark.parametrize("name", ["model.safetensors", "part-1.safetensors"])
def test_an_adapter_needs_the_base_model_that_it_was_trained_on(stored, small_run, name):
    file = (stored / "model/model.safetensors").rename(stored / "model" / name)
    if name != "model.safetensors":
        index = {"weight_map": dict.fromkeys(load_file(file), name)}
        (stored / "model/model.safetensors.index.json").write_text(json.dumps(index))
    stitch("train", *small_run, "train.steps=1")
    shutil.copytree(stored / "model", stored / "moved")
    save_file({name: tensor * 2 for name, tensor in load_file(file).items()}, file)
    for command in (["eval", "new"], ["export", "new", "--out", "merged"], ["eval", "new", "model.path=a/b"]):
        assert "is not the base model" in refusal(*command, cwd=stored)
    fork = ["train", "run.from=new", "run.dir=fork", "run.seed=1"]
    assert "started from another model" in refusal(*fork, cwd=stored)
    for command in (["eval", "new"], fork):
        stitch(*command, "model.path=moved", cwd=stored)


def test_consent_to_changes_is_for_one_job(stored, no_worker):
    resume = ["train", "-c", "run/config.yaml", no_worker]
    stitch(*resume, "train.steps=3", "run.accept_changes=true", cwd=stored)
    (stored / "tasks/hinge.py").unlink()
    assert "changed since its checkpoint" in refusal(*resume, "train.steps=4", cwd=stored)
