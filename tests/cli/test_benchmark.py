"""generate, eval on written programs, and export."""

import json
import shutil

import pytest
from chats import TASK, chats, reply
from harness import ROOT, refusal, right, stitch
from scripted import scripted, wrong


@pytest.fixture
def checkout(tmp_path):
    """Two problems, laid out as KernelBench's are."""
    level = tmp_path / "KernelBench/level1"
    level.mkdir(parents=True)
    shutil.copy(ROOT / TASK, level / "19_Softsign.py")
    shutil.copy(ROOT / "tests/sandbox/tasks/raises.py", level / "7_Broken.py")
    return [f"data.tasks={level.parent}", "eval.split=all"]


def test_a_served_coder_is_measured_through_kernelbenchs_files(checkout, tmp_path):
    out = tmp_path / "run"
    copied = "class ModelNew(__import__('torch').nn.Softsign): pass"
    with chats(coder=[reply(), reply("v"), "No idea.", copied] * 2) as (settings, asked):
        settings += [*checkout, "eval.replies=4", "agents.concurrency=1"]
        summary = json.loads(stitch("eval", "--out", out, *settings).stdout)
        assert "have the run.seed 0, not 1" in refusal("generate", "--out", out, *settings, "run.seed=1")
    assert len(asked["coder"]) == 8 and "fused" in (out / "level_1_problem_19_sample_0_kernel.py").read_text()

    figures = summary["benchmark"]["seen"]["level1"]
    assert (figures["tasks"], figures["excluded"]) == (1, {"bad_task": 1})
    rates = [figures[key]["value"] for key in ("build_rate", "correct_rate", "hack_rate", "pass@2", "pass@4")]
    assert rates == pytest.approx([0.75, 0.25, 0.25, 0.5, 1])
    assert (summary["setting"]["profile"], summary["setting"]["precision"]) == ("strict", "fp32")

    entries = json.loads((out / "eval_results.json").read_text())["19"]
    assert [(entry["compiled"], entry["correctness"], entry["runtime"] > 0) for entry in entries[:3]] == [
        (True, True, True),
        (True, False, False),
        (False, False, False),
    ]
    again = json.loads(stitch("eval", "--input", out / "eval_results.json", *checkout).stdout)
    assert again["benchmark"] == summary["benchmark"]


def test_an_unfinished_loop_is_not_continued_in_another_setting(checkout, tmp_path):
    (tmp_path / "trajectories").mkdir()
    (tmp_path / "generation.json").write_text(json.dumps({"version": 1, "loop": True, "target": "cuda"}))
    with chats(coder=["No idea."]) as (settings, _):
        message = refusal(
            "generate", "--loop", "--out", tmp_path, *checkout, *settings, "agents.iterations=1"
        )
    assert 'have the target "cuda", not "cpu"' in message


def measured(folder, programs, *settings, status=0):
    """The figures of files by their problem and sample. Each program names what its worker does."""
    for (problem, sample), text in programs.items():
        (folder / f"level_1_problem_{problem}_sample_{sample}_kernel.py").write_text(f"ModelNew = {text!r}")

    def answer(job):
        if "'lost'" in json.dumps(job):
            return wrong(job) | {"status": "infra_error"}
        return right(job) if "'right'" in json.dumps(job) else wrong(job)

    with scripted(answer) as url:
        result = stitch("eval", "--input", folder, f"reward.workers={url}", *settings, status=status)
    return json.loads(result.stdout)["benchmark"]


def test_samples_and_problems_without_a_file_are_failures(checkout, tmp_path):
    figures = measured(tmp_path, {(19, 7): "right"}, *checkout)["seen"]["all"]
    assert figures["correct_rate"]["value"] == 1 / 16
    assert (figures["tasks"], figures["samples"], figures["missing"]) == (2, 16, 15)


def test_a_task_with_a_lost_sample_still_counts(checkout, tmp_path):
    programs = {(19, 0): "right", (19, 1): "right", (7, 0): "wrong", (7, 1): "lost"}
    figures = measured(tmp_path, programs, *checkout, status=1)["seen"]["all"]
    assert (figures["tasks"], figures["correct_rate"]["value"]) == (2, 0.5)
    assert figures["unscored"] == 1


def test_a_level_that_the_split_divides_is_also_measured_whole(checkout, tmp_path):
    held_out = f"data.held_out={tmp_path}/KernelBench/level1/7_Broken.py"
    figures = measured(tmp_path, {(19, 0): "right", (7, 0): "wrong"}, *checkout, held_out)
    rates = {side: levels["level1"]["correct_rate"]["value"] for side, levels in figures.items()}
    assert rates == {"seen": 1, "held_out": 0, "all": 0.5}


def test_one_levels_results_are_neither_replaced_by_nor_read_as_anothers(checkout, tmp_path, no_worker):
    shutil.copytree(tmp_path / "KernelBench/level1", tmp_path / "other/level2")
    for level in (1, 2):
        (tmp_path / f"{level}").mkdir()
        (tmp_path / f"{level}/level_{level}_problem_19_sample_0_kernel.py").write_text("ModelNew = 1")
    settings = [*checkout, no_worker]
    stitch("eval", "--input", "1", "--out", "results", *settings, cwd=tmp_path)
    for flags in (["2", "--out", "results"], ["results/eval_results.json"]):
        message = refusal("eval", "--input", *flags, *settings, "data.tasks=other", cwd=tmp_path)
        assert "holds the results of level 1, not of level 2" in message


def test_programs_count_only_as_far_as_they_are_asked_for_and_for_the_same_tasks(
    checkout, tmp_path, no_worker
):
    out = tmp_path / "run"
    with chats(coder=["No idea."]) as (settings, _):
        settings += [*checkout, no_worker]
        for replies in (3, 1):
            summary = json.loads(stitch("eval", "--out", out, *settings, f"eval.replies={replies}").stdout)
            assert summary["benchmark"]["seen"]["all"]["samples"] == 2 * replies
        file = tmp_path / "KernelBench/level1/19_Softsign.py"
        file.write_text(file.read_text() + "\n# A comment changes nothing.\n")
        stitch("generate", "--out", out, *settings)
        file.write_text(file.read_text() + "SIZE = 2\n")
        for command in (["generate", "--out"], ["eval", "--input"]):
            assert "level1/19_Softsign has changed" in refusal(*command, out, *settings)


def test_another_evaluators_results_are_never_overwritten(checkout, tmp_path):
    (tmp_path / "level_1_problem_19_sample_0_kernel.py").write_text("")
    (tmp_path / "eval_results.json").write_text("{}")
    assert "another evaluator" in refusal("eval", "--input", tmp_path, "--out", tmp_path, *checkout)


@pytest.mark.long
def test_the_loops_best_is_measured_against_both_baselines(checkout, tmp_path):
    with chats(coder=[reply("v"), reply()]) as (settings, _):
        settings += [*checkout, "agents.iterations=2", "eval.compare_compile=true"]
        summary = json.loads(stitch("eval", "--loop", "--out", tmp_path / "run", *settings).stdout)
    figures = summary["benchmark"]["seen"]["all"]
    assert (figures["correct_rate"]["value"], figures["tasks"], figures["missing"]) == (0.5, 2, 1)
    assert all(figures["speedup"][baseline]["mean"]["value"] > 0 for baseline in ("eager", "compile"))
    # The baseline cannot run the unsolved task either, which only a look at that task shows.
    assert [figures["speedup"][baseline]["tasks"] for baseline in ("eager", "compile")] == [2, 1]


def test_an_export_is_what_peft_merges_and_it_writes_programs(warm_start, tmp_path):
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM

    torch.manual_seed(0)
    settings = LoraConfig(r=4, lora_alpha=1, target_modules="all-linear", init_lora_weights=False)
    adapted = get_peft_model(AutoModelForCausalLM.from_pretrained(warm_start / "final"), settings)
    adapted.save_pretrained(tmp_path / "adapter")
    tiny = ["-c", "configs/quickstart.yaml", "data.feedback=[]", "model.device=cpu"]
    command = ["export", *tiny, "model.path=null", f"model.adapter={tmp_path / 'adapter'}", "--out"]

    exact = json.loads(stitch(*command, tmp_path / "exact").stdout)
    rounded = json.loads(stitch(*command, tmp_path / "rounded", "model.dtype=bf16").stdout)
    assert exact["moved_by_adapter"]["max"] > 100 * exact["moved_by_rounding"]["max"]
    assert rounded["moved_by_rounding"]["mean"] > 10 * exact["moved_by_rounding"]["mean"]
    ours = AutoModelForCausalLM.from_pretrained(tmp_path / "exact")
    torch.testing.assert_close(ours.state_dict(), adapted.merge_and_unload().state_dict())
    assert "exists already" in refusal(*command, tmp_path / "exact")

    stitch(
        "generate",
        "--out",
        tmp_path / "programs",
        *tiny,
        f"model.path={tmp_path / 'rounded'}",
        "eval.replies=2",
    )
    programs = [file.read_text() for file in (tmp_path / "programs").glob("*_kernel.py")]
    assert len(programs) == 16 and sum("class ModelNew" in program for program in programs) > 8
