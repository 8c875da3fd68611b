"""A run folder of the first release opens whole."""

import json
import shutil

import pytest
from harness import contents, refusal, rows, stitch
from safetensors.torch import load_file, save_file

RESUME = ["train", "-c", "run/config.yaml", "train.steps=3"]


def test_it_resumes_and_keeps_its_logs_its_best_checkpoint_and_the_users_files(stored):
    before = {name: rows(stored / "run" / name) for name in ("metrics.jsonl", "samples.jsonl")}
    (stored / "run/final/README.md").write_text("Mine.")
    weights = (stored / "run/final/adapter_model.safetensors").read_bytes()
    log = stitch(*RESUME, cwd=stored).stderr
    assert "resuming from run/checkpoints/step-00000002" in log and "warning" not in log
    for name, logged in before.items():
        now = rows(stored / "run" / name)
        assert now[: len(logged)] == logged and now[-1]["step"] == 2
    assert (stored / "run/checkpoints/step-00000002/adapter_model.safetensors").read_bytes() == weights
    assert (stored / "run/final/adapter_model.safetensors").read_bytes() != weights
    assert (stored / "run/final/README.md").read_text() == "Mine."


def test_it_is_refused_once_its_tasks_have_changed(stored, no_worker):
    shutil.move(stored / "tasks/hinge.py", stored / "tasks/held_out")
    before = contents(stored)
    assert "changed since its checkpoint" in refusal(*RESUME, no_worker, cwd=stored)
    assert contents(stored) == before
    stitch(*RESUME, no_worker, "run.accept_changes=true", "train.steps=6", cwd=stored)
    assert {row["task"] for row in rows(stored / "run/samples.jsonl") if row["step"] >= 2} == {"softsign"}


def test_it_rescores_unchanged(stored):
    summary = json.loads(stitch("rescore", "run", "--output", "again.jsonl", cwd=stored).stdout)
    assert (summary["samples"], summary["changed_rewards"], summary["changed_advantages"]) == (16, 0, 0)
    for again, logged in zip(rows(stored / "again.jsonl"), rows(stored / "run/samples.jsonl"), strict=True):
        assert again == {**logged, "logged_reward": logged["reward"], "logged_advantage": logged["advantage"]}


def test_it_is_reported(stored):
    stitch("report", "run", "--out", "page.html", "--curves", "curves", cwd=stored)
    means = [
        float(line.split(",")[2]) for line in (stored / "curves/correct_rate.csv").read_text().split()[1:]
    ]
    assert means == [row["correct_rate"] for row in rows(stored / "run/metrics.jsonl")] == [0, 0.25]
    assert "softsign" in (stored / "page.html").read_text()


def test_it_is_exported_after_an_interrupted_try_but_not_rounded_away(stored):
    command = ["export", "-c", "run/config.yaml", "model.adapter=run/final", "--out", "merged"]
    faint = shutil.copytree(stored / "run/final", stored / "faint") / "adapter_model.safetensors"
    save_file({name: tensor / 100 for name, tensor in load_file(faint).items()}, faint)
    message = refusal(*command, "model.adapter=faint", cwd=stored)
    assert "would erase the training" in message and "--lora-modules coder=faint" in message
    assert not (stored / "merged").exists()

    shutil.copytree(stored / "model", stored / "merged/stitch-a1B2c3")
    figures = json.loads(stitch(*command, "model.dtype=fp32", cwd=stored).stdout)
    assert figures["moved_by_rounding"]["max"] == pytest.approx(
        0, abs=figures["moved_by_adapter"]["max"] / 100
    )
    assert {file.name for file in (stored / "merged").iterdir()} == {
        "provenance.json",
        *(f.name for f in (stored / "model").iterdir()),
    }


def test_its_checkpoint_is_refused_once_zeroed_and_its_final_weights_stay(stored, no_worker):
    for file in (stored / "run/checkpoints").glob("*/adapter_model.safetensors"):
        file.write_bytes(file.read_bytes()[:-8000] + bytes(8000))
    before = contents(stored)
    assert "overwritten with zeros" in refusal(*RESUME, no_worker, "train.steps=2", cwd=stored)
    assert contents(stored) == before


def test_a_configuration_that_the_user_has_edited_is_kept(stored, no_worker):
    edited = "# Mine.\n" + (stored / "run/config.yaml").read_text()
    (stored / "run/config.yaml").write_text(edited)
    stitch(*RESUME, no_worker, cwd=stored)
    assert (stored / "run/config.edited.yaml").read_text() == edited
