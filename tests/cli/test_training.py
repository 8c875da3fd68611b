import json
import shutil

import peft
import pytest
import torch
import transformers
from harness import (
    PUBLIC_DATA,
    ROOT,
    hub_model,
    mpirun,
    needs_gpu,
    needs_public_data,
    rows,
    stitch,
    torchrun,
    write_rows,
)
from jobs import assert_each_step_once, first_gradient, flat, outcomes, training
from safetensors.torch import load_file
from scripted import scripted, wrong

DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]


@pytest.mark.parametrize("device", DEVICES)
def test_ranks_write_the_same_replies_and_get_the_same_gradient_as_one(tiny, shared_worker, tmp_path, device):
    worker = [shared_worker] if device == "cpu" else []
    arguments = ["train", *tiny, *worker, "train.steps=1", f"model.device={device}", "model.dtype=fp32"]
    stitch(*arguments, f"run.dir={tmp_path}/alone")
    expected = first_gradient(tmp_path / "alone")
    assert expected.norm() > 0.01
    # 15 replies in groups of 5, so that a group spans two ranks.
    for name, launcher in {"torchrun": torchrun(2), "mpirun": mpirun(2)}.items():
        log = stitch(*arguments, f"run.dir={tmp_path / name}", launcher=launcher).stderr
        assert "2 ranks" in log and ("NCCL joins" in log) == (device == "cuda")
        assert "TCPStore server has shut down" not in log
        assert outcomes(tmp_path / name) == outcomes(tmp_path / "alone")
        error = (first_gradient(tmp_path / name) - expected).norm() / expected.norm()
        print(f"{name} on {device}: the gradient differs by {error:.1e}")
        assert error < 1e-4


@pytest.mark.parametrize(
    "device", [pytest.param("cpu", marks=pytest.mark.long), pytest.param("cuda", marks=needs_gpu)]
)
def test_two_ranks_resume_with_their_shares_of_the_state_and_a_round_sampled_ahead(tiny, tmp_path, device):
    arguments = ["train", *tiny, f"model.device={device}", "model.dtype=fp32", "train.staleness=1"]
    arguments += ["train.steps=2", "checkpoint.every=1"]
    whole, resumed = tmp_path / "whole", tmp_path / "resumed"
    stitch(*arguments, f"run.dir={whole}", launcher=mpirun(2))
    shutil.copytree(whole, resumed, ignore=shutil.ignore_patterns("final", "step-00000002"))
    assert (resumed / "checkpoints/step-00000001/backlog.safetensors").exists()
    assert "resuming from" in stitch(*arguments, f"run.dir={resumed}", launcher=mpirun(2)).stderr

    assert outcomes(resumed) == outcomes(whole)
    for name in ("adam_mean", "adam_square"):
        actual, expected = (
            flat(run / f"checkpoints/step-00000002/{name}.safetensors") for run in (resumed, whole)
        )
        assert (actual - expected).norm() < 1e-4 * expected.norm(), name


@pytest.mark.long
def test_a_killed_run_resumes_to_the_same_samples_and_weights(tiny, tmp_path):
    arguments = [*tiny, "model.device=cpu", "model.lora.rank=4", "train.steps=8", "checkpoint.every=2"]
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    stitch("train", *arguments, f"run.dir={whole}")

    with training(killed, *arguments) as job:
        job.wait_for_steps(3)
        job.process.kill()
    assert not (killed / "final").exists()
    assert "resuming from" in stitch("train", *arguments, f"run.dir={killed}").stderr

    assert outcomes(killed) == outcomes(whole)
    assert_each_step_once(killed, 8)
    weights = "final/adapter_model.safetensors"
    assert (killed / weights).read_bytes() == (whole / weights).read_bytes()


def mean_loss(model, tokenizer, example, **template_arguments):
    text = (ROOT / "data/quickstart/prompts/generate.md").read_text()
    chat = [{"role": "user", "content": text.replace("{{reference}}", example["reference"].strip()).strip()}]
    prompt = tokenizer.apply_chat_template(
        chat, add_generation_prompt=True, return_dict=False, **template_arguments
    )
    reply = tokenizer.encode(example["reply"]) + [tokenizer.eos_token_id]
    return model(
        torch.tensor([prompt + reply]), labels=torch.tensor([[-100] * len(prompt) + reply])
    ).loss.item()


@pytest.mark.parametrize("rank", [0, 4])
def test_final_computes_in_transformers_what_it_did_in_stitch(tiny, model_copy, tmp_path, rank):
    config = json.loads((model_copy / "tokenizer_config.json").read_text())
    config["chat_template"] += "{{ greeting }}"
    (model_copy / "tokenizer_config.json").write_text(json.dumps(config))
    example = {
        "reference": (ROOT / "data/quickstart/tasks/hinge.py").read_text(),
        "reply": "Something quite new.",
    }
    run = tmp_path / "run"
    arguments = [
        *(
            "sft",
            *tiny,
            f"model.path={model_copy}",
            "model.device=cpu",
            f"model.lora.rank={rank}",
            f"run.dir={run}",
        ),
        *(
            f"sft.data={write_rows(tmp_path / 'one.jsonl', [example])}",
            "sft.batch=2",
            "train.learning_rate=3e-3",
        ),
        "model.chat_template_args.greeting=Hello",
    ]
    stitch(*arguments, "train.steps=3")
    if rank == 0:
        model = transformers.AutoModelForCausalLM.from_pretrained(run / "final")
    else:
        model = peft.AutoPeftModelForCausalLM.from_pretrained(run / "final")
    loss = mean_loss(
        model, transformers.AutoTokenizer.from_pretrained(run / "final"), example, greeting="Hello"
    )

    # The next step's loss is that of the saved weights. It runs on two ranks, from one rank's checkpoint.
    stitch(*arguments, "train.steps=4", launcher=mpirun(2))
    losses = [row["loss"] for row in rows(run / "metrics.jsonl")]
    assert losses[3] == pytest.approx(loss, rel=1e-4)
    assert losses[3] < 0.98 * losses[0]


def test_a_broken_task_is_left_out_after_three_steps(tiny, shared_worker, tmp_path):
    good = (ROOT / "data/quickstart/tasks/hinge.py").read_text()
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/hinge.py").write_text(good)
    (tmp_path / "tasks/broken.py").write_text(good.replace("/ 4.0", "/ y"))
    arguments = [f"data.tasks={tmp_path}/tasks", "data.skills.optimize=0", "train.prompts=4", "train.steps=4"]
    log = stitch("train", *tiny, shared_worker, *arguments, f"run.dir={tmp_path}/run").stderr
    assert log.count("is left out") == 1 and "NameError" in log
    broken = [row for row in rows(tmp_path / "run/samples.jsonl") if "broken" in row["task"]]
    assert {row["step"] for row in broken} == {0, 1, 2}
    assert {row["advantage"] for row in broken if row["status"] == "bad_task"} == {None}


def test_long_prompts_are_skipped_and_cut_off_replies_warned_of(tiny, no_worker, tmp_path):
    limits = [
        "rollout.max_prompt_tokens=60",
        "rollout.max_reply_tokens=10",
        "train.prompts=8",
        "train.steps=1",
    ]
    assert (
        "100% of the replies were cut off"
        in stitch("train", *tiny, no_worker, *limits, f"run.dir={tmp_path}").stderr
    )
    (metrics,) = rows(tmp_path / "metrics.jsonl")
    assert metrics["prompts/skipped"] > 0 and metrics["cut_off_rate"] == 1 and metrics["status/no_code"] == 40


@pytest.mark.long
@needs_public_data
def test_a_pretrained_model_trains_on_kernelbench_and_peft_loads_its_adapter(tmp_path):
    name = hub_model("HuggingFaceTB/SmolLM2-135M-Instruct")
    log = stitch(
        *(
            "train",
            f"model.path={name}",
            f"run.dir={tmp_path}",
            f"data.tasks={PUBLIC_DATA}/kernelbench_tasks.jsonl",
        ),
        *(f"data.feedback={PUBLIC_DATA}/feedback_samples.jsonl", "train.steps=2", "train.prompts=2"),
        *("rollout.replies=2", "rollout.max_prompt_tokens=2000", "rollout.max_reply_tokens=48"),
        "train.activation_checkpointing=false",
    ).stderr
    assert " 44 " in log
    metrics = rows(tmp_path / "metrics.jsonl")
    assert [row["samples"] for row in metrics] == [4, 4]
    assert all(0 < row["entropy"] < 5 and row["sampler_gap"] < 0.05 for row in metrics)

    model = peft.AutoPeftModelForCausalLM.from_pretrained(tmp_path / "final", dtype=torch.float32)
    loaded = peft.get_peft_model_state_dict(model)
    saved = load_file(tmp_path / "final/adapter_model.safetensors")
    assert loaded.keys() == saved.keys() and all(loaded[key].equal(saved[key]) for key in saved)
    assert json.loads((tmp_path / "final/adapter_config.json").read_text())["base_model_name_or_path"] == name


@pytest.mark.parametrize(("every", "expected"), [(1, 4), (2, 2)])
def test_the_checks_get_a_new_seed_as_training_goes_on(tiny, tmp_path, every, expected):
    seeds = set()
    with scripted(lambda job: seeds.add(job["seed"]) or wrong(job)) as url:
        settings = ["train.steps=4", f"train.reseed_every={every}", "model.device=cpu", f"run.dir={tmp_path}"]
        stitch("train", *tiny, *settings, f"reward.workers={url}")
    assert len(seeds) == expected
