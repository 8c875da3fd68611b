"""Tensor parallelism and drafts, through the commands."""

import json
import os
import shutil
import signal

import pytest
from harness import ROOT, mpirun, needs_gpu, refusal, rows, stitch, torchrun, write_rows
from jobs import bare_ranks, first_gradient, flat, outcomes

DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
LONG_ON_A_CPU = [pytest.param("cpu", marks=pytest.mark.long), pytest.param("cuda", marks=needs_gpu)]


@pytest.fixture
def train(tiny, shared_worker, device):
    worker = [shared_worker] if device == "cpu" else []
    return ["train", *tiny, *worker, f"model.device={device}", "model.dtype=fp32", "checkpoint.every=1"]


def distance(actual, expected):
    return float((actual - expected).norm() / expected.norm())


def assert_same_state(run, expected_run, steps):
    assert outcomes(run) == outcomes(expected_run)
    files = sorted((expected_run / f"checkpoints/step-{steps:08}").glob("ada*.safetensors"))
    assert len(files) == 3
    for file in [*files, expected_run / "final/adapter_model.safetensors"]:
        assert distance(flat(run / file.relative_to(expected_run)), flat(file)) < 1e-3, file.name


@pytest.mark.parametrize("device", DEVICES)
def test_a_split_run_is_the_whole_one_and_resumes_under_another_split(train, tmp_path):
    train += ["model.lora.rank=4", "train.steps=2", "train.staleness=1", "train.epsilon=1e-4"]
    whole, split, resumed = (tmp_path / name for name in ("whole", "split", "resumed"))
    stitch(*train, "rollout.draft_tokens=0", f"run.dir={whole}")
    assert first_gradient(whole).norm() > 1e-3

    # Without on_stop, the checkpoint goes to disk a tensor at a time.
    settings = ["model.tensor_parallel=2", "checkpoint.on_stop=false", f"run.dir={split}"]
    assert "split over each 2" in stitch(*train, *settings, launcher=mpirun(4)).stderr
    assert distance(first_gradient(split), first_gradient(whole)) < 1e-4
    assert_same_state(split, whole, 2)
    assert {file.name for file in (split / "final").iterdir()} == {
        file.name for file in (whole / "final").iterdir()
    }

    shutil.copytree(split, resumed, ignore=shutil.ignore_patterns("final", "step-00000002"))
    assert "resuming from" in stitch(*train, f"run.dir={resumed}").stderr
    assert_same_state(resumed, whole, 2)


@pytest.mark.parametrize("device", LONG_ON_A_CPU)
def test_two_copies_agree_with_one_rank_at_each_split_with_and_without_drafts(train, tmp_path, device):
    train += ["train.steps=2", "train.epsilon=1e-4"]
    if device == "cpu":
        train.append("rollout.max_batch=3")  # Few enough for drafts to pay there.
    alone = tmp_path / "alone"
    stitch(*train, "rollout.draft_tokens=0", f"run.dir={alone}")
    for shards in (1, 2, 4):
        for drafts in (0, 8):
            run = tmp_path / f"{shards}-{drafts}"
            settings = [f"model.tensor_parallel={shards}", f"rollout.draft_tokens={drafts}", f"run.dir={run}"]
            stitch(*train, *settings, launcher=torchrun(2 * shards))
            assert outcomes(run) == outcomes(alone)
            assert (sum(row["tokens/accepted"] for row in rows(run / "metrics.jsonl")) > 100) == (drafts > 0)
            errors = [
                distance(
                    *(
                        flat(each / f"checkpoints/step-{steps:08}/adam_mean.safetensors")
                        for each in (run, alone)
                    )
                )
                for steps in (1, 2)
            ]
            print(f"{shards} shards, drafts of {drafts}: the gradients differ by {errors}")
            assert max(errors) < 1e-4

    resumed = tmp_path / "resumed"
    shutil.copytree(tmp_path / "2-8", resumed, ignore=shutil.ignore_patterns("final", "step-00000002"))
    stitch(*train, "model.tensor_parallel=4", f"run.dir={resumed}", launcher=torchrun(4))
    assert outcomes(resumed) == outcomes(alone)
    assert distance(*(flat(run / "final/model.safetensors") for run in (resumed, alone))) < 1e-5


@needs_gpu
def test_in_bf16_shards_decode_in_graphs_and_agree_with_their_trainer(tiny, tmp_path):
    stitch(
        "train",
        *tiny,
        "train.steps=2",
        "model.tensor_parallel=2",
        f"run.dir={tmp_path}",
        launcher=torchrun(2),
    )
    metrics = rows(tmp_path / "metrics.jsonl")
    assert metrics[0]["kl"] == 0 and max(row["sampler_gap"] for row in metrics) < 0.02
    assert any(row["correct_rate"] > 0 for row in metrics)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
@pytest.mark.parametrize("device", LONG_ON_A_CPU)
def test_a_lost_shard_ends_the_job_and_leaves_a_checkpoint(train, tmp_path, fault):
    arguments = [
        *train[1:],
        "model.tensor_parallel=2",
        "train.steps=1000",
        "checkpoint.every=0",
        "run.silence_s=10",
        "model.dtype=auto",  # In bf16, a GPU decodes in graphs.
    ]
    with bare_ranks(tmp_path / "run", arguments, arguments) as (first, second):
        first.wait_for_steps(2)
        os.kill(second.process.pid, fault)
        status, log = first.end()
    assert status == 1 and "rank 1" in log, log
    assert list(tmp_path.glob("run/checkpoints/*/complete.json"))


def test_a_split_model_is_warm_started_and_measured_with_or_without_a_launcher(stored, small_run):
    task = next((stored / "tasks").rglob("*.py")).read_text()
    write_rows(stored / "sft.jsonl", [{"reference": task + "\nother = 1\n", "reply": "pass"}])
    sft = ["sft", *small_run, "sft.data=sft.jsonl", "train.steps=2", "model.lora.rank=0"]
    stitch(*sft, "run.dir=whole", cwd=stored)
    stitch(*sft, "run.dir=split", "model.tensor_parallel=2", launcher=mpirun(2), cwd=stored)
    whole, split = (
        [row["loss"] for row in rows(stored / name / "metrics.jsonl")] for name in ("whole", "split")
    )
    assert split == pytest.approx(whole, rel=1e-4) and whole[1] != whole[0]

    for name, launcher in {"alone": (), "split": mpirun(2)}.items():
        stitch("eval", "split", "--output", f"{name}.jsonl", launcher=launcher, cwd=stored)
    alone, together = (
        [row["reply"] for row in rows(stored / f"{name}.jsonl")] for name in ("alone", "split")
    )
    assert alone == together and any(alone)


def test_a_split_that_cannot_be_is_refused(small_run):
    assert "a multiple of 2 ranks and not 1" in refusal("train", *small_run, "model.tensor_parallel=2")
    shape = ["model.shape=qwen3-32b", "model.tensor_parallel=3"]
    assert "the 64 attention heads" in refusal("train", *shape, "--estimate", "6")


def estimate(recipe, shape, *more):
    files = ["-c", "configs/qwen3-32b-8xh200.yaml", "-c", f"configs/{recipe}.yaml"]
    return ["train", *files, "model.path=null", f"model.shape={shape}", "--estimate", "8", *more]


@pytest.mark.parametrize(
    ("recipe", "shape", "weights_gb", "card_gb"),
    [
        ("qwen3-32b-8xh200-split", "qwen3-32b", 65.5 / 4, 149),
        ("qwen3-32b-8xh100", "qwen3-32b", 65.5 / 4, 84),
        ("qwen3-235b-a22b-8xh200", "qwen3-235b-a22b", 470.2 / 8, 149),
    ],
)
def test_a_shard_of_each_recipe_is_estimated_to_fit(recipe, shape, weights_gb, card_gb):
    figures = json.loads(stitch(*estimate(recipe, shape, f"run.memory_gb={card_gb}")).stdout)
    assert figures["frozen_gb"] == pytest.approx(weights_gb, rel=0.01)
    assert figures["least_gb"] < card_gb


def test_the_estimate_proposes_a_split_for_the_cards():
    recipe = ("qwen3-32b-8xh100", "qwen3-32b")
    large, small = (json.loads(stitch(*estimate(*recipe, f"run.memory_gb={gb}")).stdout) for gb in (149, 84))
    assert (large["proposed_tensor_parallel"], small["proposed_tensor_parallel"]) == (1, 4)
    assert [split["cache_fills"] for split in small["splits"]] == [None, 2, 1, 1]
    message = refusal(*estimate(*recipe, "run.memory_gb=84", "model.tensor_parallel=1"))
    assert "does not fit" in message and "set model.tensor_parallel=4" in message


@pytest.mark.parametrize("device", DEVICES)
def test_the_doctor_checks_the_sums_of_each_kind_of_group(device):
    doctor = ["doctor", "--collectives", f"model.device={device}"]
    lines = stitch(*doctor, "model.tensor_parallel=2", launcher=mpirun(4)).stdout.splitlines()
    assert [" ".join(line.split()).partition(" ranks sum")[0] for line in lines] == [
        "ok all ranks 4",
        "ok shards 2",
        "ok replicas 2",
    ]
    assert "torchrun" in refusal(*doctor)


def test_the_benchmarks_replay_programs_and_time_one_shard(stored):
    programs = sorted((ROOT / "data/quickstart/tasks").glob("*.py"))[:2]
    given = [{"reference": file.read_text(), "candidate": file.read_text() * 8} for file in programs]
    model = [f"model.path={stored}/model", f"data.prompts={stored}/prompts", "model.device=cpu"]
    sizes = ["train.prompts=1", "rollout.replies=1", "--prompt-tokens", "8", "--reply-tokens", "200"]
    replay = ["bench", "decode", *model, *sizes, "--replay"]
    report = json.loads(stitch(*replay, write_rows(stored / "rows.jsonl", given)).stdout)
    plain, drafts = (report["programs"][way] for way in ("plain", "drafts"))
    assert plain["tokens"] == drafts["tokens"] and plain["steps"] > 1.5 * drafts["steps"]
    assert report["random_tokens"]["drafts"]["drafted_tokens"] == 0
    assert "empty.jsonl" in refusal(*replay, write_rows(stored / "empty.jsonl", []))

    for name in ("decode", "update"):
        report = json.loads(stitch("bench", name, *model, *sizes, "model.tensor_parallel=2").stdout)
        assert (
            report["tensor_parallel"] == 2
            and report["stitch"]["seconds"] > 0
            and "transformers" not in report
        )
