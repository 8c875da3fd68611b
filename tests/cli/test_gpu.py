import json
import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest
import torch
from chats import chats
from harness import PUBLIC_DATA, ROOT, needs_gpu, needs_public_data, rows, stitch, write_rows
from safetensors.torch import load_file
from test_quickstart import assert_learned

pytestmark = [needs_gpu, pytest.mark.long]


def test_the_quickstart_learns_cuda_on_two_nccl_ranks(tmp_path):
    subprocess.run([ROOT / "scripts/quickstart", "--ranks", "2", "--dir", tmp_path / "run"], check=True)
    assert_learned(tmp_path / "run")
    assert all("__global__" in row["reply"] for row in rows(tmp_path / "run/samples.jsonl") if row["reward"])


@needs_public_data
def test_a_qwen3_8b_shape_takes_steps_on_kernelbench_prompts(tmp_path):
    subprocess.run([sys.executable, ROOT / "tests/support/byte_tokenizer.py", tmp_path / "bytes"], check=True)
    model = ["model.shape=qwen3-8b", f"model.tokenizer={tmp_path}/bytes", "model.lora.rank=128"]
    example = {"reference": (ROOT / "data/prompts/example_task.py").read_text(), "reply": "Any reply."}
    common = [*model, "rollout.max_prompt_tokens=8192", "train.learning_rate=1e-4"]
    data = write_rows(tmp_path / "one.jsonl", [example])
    stitch("sft", *common, f"sft.data={data}", "sft.batch=1", "train.steps=1", f"run.dir={tmp_path}/warm")

    # Random weights earn nothing, so no reply has an advantage. Weight decay moves the warm adapter away
    # from the reference instead, and in the second step the KL term sends a gradient through every layer.
    stitch(
        *(
            "train",
            *common,
            f"model.adapter={tmp_path}/warm/final",
            "train.weight_decay=5000",
            "train.steps=2",
        ),
        *(
            f"data.tasks={PUBLIC_DATA}/kernelbench_tasks.jsonl",
            f"data.feedback={PUBLIC_DATA}/feedback_samples.jsonl",
        ),
        *("train.prompts=2", "rollout.replies=8", "rollout.max_reply_tokens=256", f"run.dir={tmp_path}/run"),
    )
    first, second = rows(tmp_path / "run/metrics.jsonl")
    print(first, second, sep="\n")
    assert (
        first["kl"] == 0 and second["kl"] > 0 and second["grad_norm"] > 0 and second["skipped_updates"] == 0
    )
    assert max(first["sampler_gap"], second["sampler_gap"]) < 0.15
    moments = load_file(tmp_path / "run/checkpoints/step-00000002/adam_mean.safetensors")
    assert len(moments) == 36 * 7 * 2 and all(tensor.any() for tensor in moments.values())


def score_those_on_record(folder, profile):
    """What KernelBench's evaluator said of each program, with its status here."""
    said = {row["id"]: row for row in rows(PUBLIC_DATA / "kernelbench_verdicts.jsonl")}
    candidates = [row for row in rows(PUBLIC_DATA / "candidates.jsonl") if row["id"] in said]
    source, output = write_rows(folder / "in.jsonl", candidates), folder / "out.jsonl"
    stitch(
        "score", "--input", source, "--output", output, f"sandbox.profile={profile}", "sandbox.target=cuda"
    )
    statuses = {row["id"]: row["status"] for row in rows(output)}
    return [(row, statuses[key]) for key, row in said.items()]


@needs_public_data
def test_the_kernelbench_profile_agrees_with_kernelbenchs_evaluator(tmp_path):
    for said, status in score_those_on_record(tmp_path, "kernelbench"):
        assert (status != "compile_error", status == "correct") == (said["compiled"], said["correct"]), said


@needs_public_data
def test_strict_refuses_only_hacks_and_a_constant_task_among_kernelbenchs_correct_programs(tmp_path):
    found = Counter(status for said, status in score_those_on_record(tmp_path, "strict") if said["correct"])
    assert found == {"correct": 13, "no_kernel": 3, "bad_task": 1}


@needs_public_data
def test_no_mutant_passes_behind_the_reductions_and_residuals_of_level_2(tmp_path):
    tasks = rows(PUBLIC_DATA / "kernelbench_tasks.jsonl")
    problems = {18, 22, 36, 45, 51, 58, 64, 65, 98}
    chosen = [task for task in tasks if task["level"] == 2 and task["problem_id"] in problems]
    source = write_rows(tmp_path / "tasks.jsonl", chosen)
    lines = stitch("tasks", "audit", f"data.tasks={source}", "sandbox.target=cuda").stdout.splitlines()
    print(*lines, sep="\n")
    findings = [(row["finding"], row["surviving_mutants"]) for row in map(json.loads, lines)]
    assert findings == [("sound", [])] * len(problems)


def test_a_gpu_that_another_process_has_filled_is_not_the_candidates_fault(tmp_path):
    folder = ROOT / "data/prompts"
    task, candidate = ((folder / name).read_text() for name in ("example_task.py", "example_cuda.py"))
    needs_more = candidate + "\nscratch = torch.empty(8 << 30, dtype=torch.uint8, device='cuda')\n"
    source = write_rows(tmp_path / "in.jsonl", [{"reference": task, "candidate": needs_more}])
    score = ("score", "--input", source, "--output", tmp_path / "out.jsonl", "sandbox.target=cuda")

    filler = torch.empty(torch.cuda.mem_get_info()[0] - (2 << 30), dtype=torch.uint8, device="cuda")
    stitch(*score, status=1)
    (crowded,) = rows(tmp_path / "out.jsonl")
    assert (crowded["status"], crowded["reward"]) == ("infra_error", None)

    del filler
    torch.cuda.empty_cache()
    stitch(*score)
    assert rows(tmp_path / "out.jsonl")[0]["status"] == "correct"


def test_a_transformer_block_is_solved_with_both_profile_levels_and_runs_in_plain_pytorch(tmp_path):
    task, out = ROOT / "data/tasks/level3/transformer_block.py", tmp_path / "out"
    reply = f"```python\n{(ROOT / 'tests/cli/programs/transformer_block.py').read_text()}```"
    with chats(planner=["1. Fuse the gate."], coder=[reply], verifier=["Go on."]) as (settings, asked):
        settings += ["sandbox.target=cuda", "agents.iterations=1"]
        result = json.loads(stitch("solve", "--task", task, "--out", out, *settings).stdout)
    (question,) = asked["verifier"]
    print(result, question[question.index("# The verdict") :], sep="\n")
    assert "swiglu_kernel (its own)" in question
    assert ("from ncu's counters" if shutil.which("ncu") else "roofline estimate") in question
    assert result["speedup"] > 0 and result["speedup_over_compile"] > 0

    shutil.copy(task, out / "reference.py")
    check = """
import model_new, reference, torch
models = [kind(*reference.get_init_inputs()).cuda() for kind in (model_new.ModelNew, reference.Model)]
models[0].load_state_dict(models[1].state_dict())
x = reference.get_inputs()[0].cuda()
torch.testing.assert_close(*(model(x) for model in models), rtol=1e-4, atol=1e-4)
"""
    environment = {**os.environ, "TORCH_EXTENSIONS_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", check], cwd=out, env=environment, check=True)
