"""Mixtures of experts and Gated DeltaNet hybrids, through the commands."""

import json
import shutil
import subprocess

import pytest
from harness import ROOT, mpirun, refusal, rows, stitch
from jobs import flat, outcomes
from test_quickstart import assert_learned

FAMILIES = json.loads((ROOT / "tests/support/tiny_families.json").read_text())
NEW = [name for name in FAMILIES if name != "qwen3"]


def write_shape(file, family, like, **more):
    file.write_text(
        json.dumps(json.loads(like.read_text()) | FAMILIES[family] | {"model_type": family} | more)
    )
    return file


@pytest.fixture
def shape(stored):
    return write_shape(
        stored / "shape.json", "qwen3_5_moe_text", stored / "model/config.json", layer_types=None
    )


def test_a_hybrid_mixture_is_warm_started_trained_resumed_measured_and_exported(stored, small_run, shape):
    task = next((stored / "tasks").rglob("*.py")).read_text()
    (stored / "sft.jsonl").write_text(
        json.dumps({"reference": task + "\nother = 1\n", "reply": "pass"}) + "\n"
    )
    random = [
        "model.path=null",
        f"model.shape={shape}",
        f"model.tokenizer={stored}/model",
        "model.lora.rank=0",
    ]
    stitch("sft", *small_run, *random, "sft.data=sft.jsonl", "run.dir=warm", "train.steps=1", cwd=stored)

    # A round that is sampled ahead keeps its routes in the checkpoint.
    train = ["train", *small_run, "model.path=warm/final", "model.lora.targets=[experts, in_proj_qkv]"]
    train += ["train.staleness=1", "train.steps=2", "checkpoint.every=1", "checkpoint.keep=2"]
    train += ["reward.overlong_share=1"]
    stitch(*train, "run.dir=whole", launcher=mpirun(2), cwd=stored)
    whole, resumed = stored / "whole", stored / "resumed"
    assert rows(whole / "metrics.jsonl")[0]["sampler_gap"] < 1e-5
    shutil.copytree(whole, resumed, ignore=shutil.ignore_patterns("final", "step-00000002"))
    assert "resuming from" in stitch(*train, "run.dir=resumed", cwd=stored).stderr
    assert outcomes(resumed) == outcomes(whole)
    actual, expected = (
        flat(run / "checkpoints/step-00000002/adam_mean.safetensors") for run in (resumed, whole)
    )
    assert (actual - expected).norm() < 1e-4 * expected.norm()

    assert json.loads(stitch("eval", "whole", cwd=stored).stdout)["samples"] > 0
    report = json.loads(stitch("export", "whole", "--out", "merged", "model.dtype=fp32", cwd=stored).stdout)
    assert report["moved_by_rounding"]["max"] < 1e-4


def test_the_benchmarks_count_the_experts_that_a_step_uses(shape):
    sizes = [f"model.shape={shape}", "model.device=cpu", "train.prompts=2", "rollout.replies=3"]
    sizes += ["--prompt-tokens", "8", "--reply-tokens", "8", "--baseline"]
    even, skewed = (
        json.loads(stitch("bench", "decode", *sizes, *more).stdout)
        for more in (["eager"], ["none", "--zipf"])
    )
    assert 2 <= skewed["stitch"]["used_experts"] < even["stitch"]["used_experts"] <= 8
    assert max(even["stitch"]["sampler_gap"], even["transformers"]["sampler_gap"]) < 1e-4
    assert json.loads(stitch("bench", "update", *sizes, "eager").stdout)["speedup"] > 0
    assert "has no experts" in refusal("bench", "decode", "--zipf", "model.shape=qwen3-0.6b")


@pytest.mark.parametrize("shape", ["qwen3.5-27b", "qwen3-30b-a3b"])
def test_a_rank_of_each_recipe_is_estimated_to_fit_an_h200(shape):
    recipe = ["-c", "configs/qwen3-32b-8xh200.yaml", "-c", f"configs/{shape}-8xh200.yaml"]
    printed = stitch("train", *recipe, "model.path=null", f"model.shape={shape}", "--estimate", "6").stdout
    estimate = json.loads(printed)
    assert 50 < estimate["frozen_gb"] < estimate["least_gb"] + estimate["group_cache_gb"] < 141


@pytest.mark.long
@pytest.mark.parametrize("family", NEW)
def test_a_small_one_learns_the_quickstarts_task(family, tmp_path):
    sizes = {"moe_intermediate_size": 96, "shared_expert_intermediate_size": 96, "linear_value_head_dim": 16}
    shape = write_shape(tmp_path / "shape.json", family, ROOT / "data/quickstart/model.json", **sizes)
    subprocess.run(
        [ROOT / "scripts/quickstart", "--dir", tmp_path / "run", f"model.shape={shape}"], check=True
    )
    assert json.loads((tmp_path / "run/final/config.json").read_text())["model_type"] == family
    assert_learned(tmp_path / "run")
