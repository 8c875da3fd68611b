"""Runs as Weights & Biases' own client writes and reads them, offline."""

import json
import subprocess
import sys

import pytest
from harness import ROOT, rows, stitch

CLIENT = ROOT / "build/wandb"  # scripts/test installs it.
OFFLINE = ["wandb.project=tests", "wandb.mode=offline"]


@pytest.fixture
def client(monkeypatch, tmp_path):
    if not (CLIENT / "wandb").exists():
        pytest.skip("needs wandb")
    monkeypatch.setenv("PYTHONPATH", str(CLIENT))
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for kind in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{kind}_DIR", str(tmp_path / kind))
    return lambda *command: subprocess.check_output(
        [sys.executable, "-m", "wandb", "leet", *command], text=True
    )


def test_a_resumed_run_is_one_run(client, small_run, stored):
    for steps in (2, 3):
        stitch("train", *small_run, *OFFLINE, f"train.steps={steps}", "eval.every=2")
    jobs = json.loads(client("runs", stored / "new/wandb"))["runs"]
    assert len(jobs) == 2 and len({job["run_id"] for job in jobs}) == 1
    history = [
        row
        for job in sorted(jobs, key=lambda job: job["step"])
        for row in json.loads(client("history", job["file"], "--keys", "time/step,eval/correct_rate"))["rows"]
    ]
    seconds = [None, *(row["time/step"] for row in rows(stored / "new/metrics.jsonl"))]
    assert [(row["_step"], row.get("time/step")) for row in history] == list(enumerate(seconds))
    assert json.loads(client("summary", jobs[0]["file"]))["config"]["rollout"]["replies"] == 4
    tables = [json.loads(file.read_text()) for file in stored.glob("new/wandb/offline-*/files/media/table/*")]
    shown = sorted(
        (row[0], row[table["columns"].index("reply")]) for table in tables for row in table["data"]
    )
    assert shown == sorted((row["step"] + 1, row["reply"]) for row in rows(stored / "new/samples.jsonl")[8:])


def test_another_project_gets_every_step(client, small_run, stored):
    for project in ("typo", "right"):
        stitch("train", *small_run, *OFFLINE, f"wandb.project={project}")
    jobs = json.loads(client("runs", stored / "new/wandb"))["runs"]
    assert len({job["run_id"] for job in jobs}) == 2
    for job in jobs:
        assert len(json.loads(client("history", job["file"], "--keys", "time/step"))["rows"]) == 2


def test_a_sweep_is_a_group(client, stored, no_worker):
    (stored / "sweep.yaml").write_text("dir: arms\nbase: [run/config.yaml]\ngrid: {run.seed: [1]}\n")
    stitch("sweep", "sweep.yaml", no_worker, "eval.every=0", "train.steps=1", *OFFLINE, cwd=stored)
    (file,) = stored.glob("arms/*/wandb/offline-*/*.wandb")
    assert json.loads(client("summary", file))["config"]["wandb"]["group"] == "arms"


def test_training_goes_on_where_the_client_fails(small_run, stored, monkeypatch):
    (stored / "wandb.py").write_text("raise ImportError('it is broken')")
    monkeypatch.setenv("PYTHONPATH", str(stored))
    assert "without Weights & Biases: it is broken" in stitch("train", *small_run, *OFFLINE).stderr
    assert len(rows(stored / "new/metrics.jsonl")) == 2 and (stored / "new/final").exists()
