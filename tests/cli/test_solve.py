import json
import os
import shutil
import subprocess
import sys
import time

import pytest
from chats import TASK, chats, completion, reply
from harness import ROOT, refusal, rows, stitch

QUICK = "agents.compare_compile=false"


def events(folder):
    """Each plan's reason, and each round's status."""
    return [
        row["reason"] if row["kind"] == "plan" else row["verdict"]["status"]
        for row in rows(folder / "trajectory.jsonl")[1:]
    ]


@pytest.fixture(scope="module")
def solved(tmp_path_factory):
    """A solve with a repair, a speed-up, a regression and a second plan."""
    out = tmp_path_factory.mktemp("solved")
    coder = [
        reply("undeclared"),
        reply(passes=100),
        reply(),
        reply(passes=30),
        reply("v"),
        reply("-v"),
        reply(passes=60),
    ]
    planner = ["1. Fuse the chain.\n2. Vectorise it.", "Try another layout."]
    with chats(planner=planner, coder=coder, verifier=["<think>Hm.</think>Do this next."]) as (
        settings,
        asked,
    ):
        settings += ["agents.iterations=7", "model.chat_template_args.enable_thinking=false", QUICK]
        printed = stitch("solve", "--task", TASK, "--out", out, *settings).stdout
    return out, json.loads(printed), asked


def test_the_loop_repairs_speeds_up_plans_again_and_keeps_its_best(solved):
    out, result, _ = solved
    assert events(out) == [
        *("", "compile_error", "correct", "correct", "correct", "wrong", "wrong"),
        *("two wrong results", "correct"),
    ]
    assert (result["status"], result["best"], result["real_headers"]) == ("correct", "round-3", True)
    assert "pass < 1;" in (out / "kernels/fused.cpp").read_text()


def test_each_role_is_told_what_it_needs(solved):
    _, _, asked = solved
    assert "- div: " in asked["planner"][0]
    assert "two wrong results" in asked["planner"][1] and "pass < 1;" in asked["planner"][1]
    assert "Fuse the chain." in asked["coder"][0]
    assert "Do this next." in asked["coder"][1] and "was not declared" in asked["coder"][1]
    assert "Hm." not in asked["coder"][1]
    assert "Vectorise it." in asked["coder"][2] and "pass < 100;" in asked["coder"][2]
    assert "pass < 1;" in asked["coder"][4] and "no faster" in asked["coder"][4]
    assert "System level" in asked["verifier"][1] and "roofline estimate" in asked["verifier"][1]


def test_only_the_coder_gets_the_chat_templates_arguments(solved):
    _, _, asked = solved
    assert asked["coder's template"] == [{"enable_thinking": False}] * 7
    assert asked["planner's template"] == [None] * 2


def run_in_plain_pytorch(out, working_folder, tmp_path):
    check = (
        "import torch, model_new; x = torch.randn(99); "
        "torch.testing.assert_close(model_new.ModelNew()(x), x / (1 + x.abs()))"
    )
    environment = {**os.environ, "TORCH_EXTENSIONS_DIR": str(tmp_path), "PYTHONPATH": str(out)}
    subprocess.run([sys.executable, "-B", "-c", check], cwd=working_folder, env=environment, check=True)


def test_the_result_runs_in_plain_pytorch_from_any_folder(solved, tmp_path):
    assert solved[1]["any_folder"]
    run_in_plain_pytorch(solved[0], tmp_path, tmp_path)


@pytest.mark.parametrize(
    "names", ["annotations  # (first", pytest.param("(\n    annotations,\n)", marks=pytest.mark.long)]
)
def test_a_result_with_relative_paths_and_future_imports_runs_from_its_folder_and_says_so(tmp_path, names):
    program = reply().replace("Path(__file__).parent / ", "")
    program = program.replace("import ctypes", f'"""Fused."""\nfrom __future__ import {names}\nimport ctypes')
    out = tmp_path / "out"
    with chats(coder=[program]) as (settings, _):
        settings += ["agents.iterations=1", "sandbox.profile=kernelbench"]
        ended = stitch("solve", "--task", TASK, "--out", out, *settings)
    assert json.loads(ended.stdout)["any_folder"] is False and "as the working folder" in ended.stderr
    run_in_plain_pytorch(out, out, tmp_path)


def test_collect_gives_samples_of_both_skills(solved, tmp_path):
    summary = json.loads(stitch("collect", "--input", solved[0], "--out", tmp_path).stdout)
    assert summary["kinds"] == {"compile_error": 1, "correct": 3, "wrong": 2}
    assert {row["subtask"] for row in rows(tmp_path / "generate.jsonl")} == {
        "Fuse the chain.",
        "Vectorise it.",
        "Try another layout.",
    }
    assert [row["reply"] for row in rows(tmp_path / "sft.jsonl")] == [reply(passes=100), reply()]


@pytest.mark.long
def test_a_faulty_endpoint_costs_no_work_and_the_same_command_resumes(tmp_path):
    def slow():
        time.sleep(3)
        return reply()

    down = (500, {"error": "down"})
    coder = [
        slow,
        (429, {}),
        completion(reply()[:-200], "length"),
        down,
        down,
        down,
        reply(name="../escape.cpp"),
    ]
    out = tmp_path / "out"
    with chats(coder=coder, planner=[(400, {"error": "too long"})]) as (settings, asked):
        command = [
            "solve",
            "--task",
            TASK,
            "--out",
            out,
            *settings,
            "agents.timeout_s=1.5",
            "agents.retries=2",
        ]
        first = stitch(*command, status=1).stderr
        assert "cut off" in first and "The same command resumes" in first and "too long" in first
        assert events(out) == ["", "no_code"]
        assert "sandbox.baseline=eager" in refusal(*command, "sandbox.baseline=best")
        second = stitch(*command, "agents.token_budget=200", status=1).stderr
    assert "no correct program was found in 2 rounds" in second
    assert events(out) == ["", "no_code", "violation"] and len(asked["planner"]) == 1
    assert not list(tmp_path.rglob("*.cpp")) and not (out / "model_new.py").exists()


@pytest.mark.long
def test_a_refusal_spends_no_round_and_a_verifier_that_is_down_loses_none(tmp_path):
    program = reply().replace("import torch\n", "from task import torch\n")
    with chats(coder=[(400, {"error": "max_tokens is too large"}), program], verifier=[(503, {})]) as (
        settings,
        _,
    ):
        command = ["solve", "--task", TASK, "--out", tmp_path, *settings, "agents.retries=0", QUICK]
        assert "stopped after 0 rounds" in stitch(*command, status=1).stderr
        result = json.loads(stitch(*command, status=1).stdout)
    assert (result["status"], result["rounds"]) == ("correct", 1)
    assert (tmp_path / "task.py").read_text() == (ROOT / TASK).read_text()


@pytest.mark.long
def test_a_last_check_that_fails_deletes_nothing_and_is_tried_again(solved, tmp_path):
    out, hurried = shutil.copytree(solved[0], tmp_path / "out"), "sandbox.run_timeout_s=0.001"
    with chats(coder=[""]) as (settings, _):
        command = ["solve", "--task", TASK, "--out", out, *settings, "agents.iterations=7", QUICK]
        (out / "kernels/fused.cpp").unlink()
        assert "the earlier result stays" in stitch(*command, hurried, status=1).stderr
        assert (out / "model_new.py").exists()

        (out / "result.json").unlink()
        assert json.loads(stitch(*command, hurried, status=1).stdout)["status"] == "unsolved"
        assert json.loads(stitch(*command).stdout)["best"] == "round-3"


def test_what_cannot_work_is_refused_before_any_work(tmp_path):
    command = ["solve", "--task", TASK, "--out", tmp_path]
    assert "name the Coder" in refusal(*command)
    (tmp_path / "model_new.py").write_text("mine")
    assert "is no result of this command" in refusal(*command, "model.path=x")
    assert "no folder with results" in refusal("collect", "--input", tmp_path, "--out", tmp_path / "samples")


@pytest.mark.long
def test_the_result_is_also_timed_against_torch_compile(tmp_path):
    with chats(coder=[reply()]) as (settings, _):
        result = json.loads(
            stitch("solve", "--task", TASK, "--out", tmp_path, *settings, "agents.iterations=1").stdout
        )
    assert result["speedup"] > 0 and result["speedup_over_compile"] > 0


@pytest.mark.long
def test_the_manuals_path_from_solve_to_eval(quickstart, tmp_path):
    """It runs the page's own commands, in a folder that looks like a checkout after the quickstart."""
    page = (ROOT / "docs/agents.md").read_text()
    commands = page.split("## From solve to a measured Coder")[1].split("```sh\n")[1].split("```")[0]
    for name in ("configs", "data"):
        (tmp_path / name).symlink_to(ROOT / name)
    shutil.copytree(f"{quickstart}-warm-start", tmp_path / "runs/quickstart-warm-start")
    subprocess.run(
        ["bash", "-c", "trap '[[ $BASH_COMMAND == *solve* ]] || exit 1' ERR\n" + commands],
        cwd=tmp_path,
        env={**os.environ, "PATH": f"{ROOT}/build:{os.environ['PATH']}"},
        check=True,
    )
    before = json.loads((quickstart / "before.json").read_text())
    after = json.loads((tmp_path / "runs/measured.json").read_text())
    print(before["correct_rate/generate"], after["benchmark"]["seen"]["all"])
    assert after["benchmark"]["seen"]["all"]["correct_rate"]["value"] > before["correct_rate/generate"] + 0.3


@pytest.mark.long
@pytest.mark.parametrize(
    ("task", "program"),
    [
        ("data/tasks/level3/transformer_block.py", "tests/cli/programs/transformer_block.py"),
        ("tests/sandbox/tasks/streaming.py", "tests/sandbox/candidates/relu_by_fours.py"),
    ],
)
def test_the_programs_that_are_profiled_only_on_a_gpu_build_without_one(task, program):
    given = ("--task", task, "--candidate", program, "sandbox.target=cuda")
    verdict = json.loads(stitch("score", "--build-only", "--json", *given).stdout)
    assert (verdict["status"], verdict["evidence"]["builds"]) == ("built", 1)
