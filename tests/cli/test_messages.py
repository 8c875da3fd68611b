import json
import socket
import subprocess

import pytest
from harness import ROOT, STITCH, refusal, rows, stitch, write_rows

TASK = "data/quickstart/tasks/softsign.py"
PROGRAMS = ROOT / "tests/trainer/programs"


@pytest.mark.parametrize("command", ["train", "sft", "score", "eval"])
def test_every_command_takes_layers_and_prints_them_resolved(command, tmp_path):
    resolved = stitch(command, "-c", "configs/qwen3-32b-8xh200.yaml", "reward.tau=0.5", "--dry-run").stdout
    assert "  tau: 0.5\n" in resolved and "    rank: 128\n" in resolved
    (tmp_path / "resolved.yaml").write_text(resolved)
    assert stitch(command, "--dry-run", "-c", tmp_path / "resolved.yaml").stdout == resolved


def test_a_misspelt_key_stops_before_any_work(tmp_path):
    (tmp_path / "a.yaml").write_text("train:\n  steps: 3\n  learing_rate: 1e-5\n")
    message = refusal("train", "-c", tmp_path / "a.yaml", f"run.dir={tmp_path}/run")
    assert "a.yaml:3: unknown key train.learing_rate; did you mean train.learning_rate?" in message
    assert not (tmp_path / "run").exists()


def test_an_unknown_command_or_flag_is_the_users_fault():
    assert "trian" in stitch("trian", status=2).stderr
    assert "--steps" in stitch("train", "--steps", status=2).stderr


def test_results_that_cannot_be_written_are_a_failure():
    with open("/dev/full", "w") as full:
        result = subprocess.run([STITCH, "tasks", "list"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1 and "cannot write to standard output" in result.stderr


def test_faults_in_a_model_folder_are_named(tiny, no_worker, model_copy, tmp_path):
    arguments = ["train", *tiny, no_worker, f"model.path={model_copy}", f"run.dir={tmp_path}/run"]
    (model_copy / "tokenizer.json").unlink()
    assert "tokenizer.json is missing" in refusal(*arguments)
    weights = model_copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:50000])
    assert "model.safetensors: it is cut short" in refusal(*arguments)
    weights.unlink()
    assert "model.safetensors: No such file" in refusal(*arguments)
    (model_copy / "config.json").write_text('{"model_type": "gpt2"}')
    assert 'the architecture "gpt2" is not supported' in refusal(*arguments)


def test_an_unreachable_judge_stops_the_run_before_its_first_step(tiny, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"
        judge = [f"reward.judge.endpoint={endpoint}", "reward.judge.model=any", "reward.judge.retries=0"]
        message = refusal("train", *tiny, *judge, f"run.dir={tmp_path}")
    assert "judge" in message and endpoint in message


def test_score_gives_one_verdict_or_many(tmp_path):
    one = stitch("score", "--task", TASK, "--candidate", PROGRAMS / "fast.py", "--json", "sandbox.target=cpu")
    verdict = json.loads(one.stdout)
    assert verdict["status"] == "correct" and verdict["reward"] > 0 and len(verdict["rubric"]) == 4

    reference = (ROOT / TASK).read_text()
    cases = {"wrong": reference, "copied": reference, "fast": reference.replace("x.abs()", "y")}
    given = [
        {"id": name, "reference": task, "candidate": (PROGRAMS / f"{name}.py").read_text()}
        for name, task in cases.items()
    ]
    source = write_rows(tmp_path / "in.jsonl", given)
    stitch("score", "--input", source, "--output", tmp_path / "out.jsonl", "sandbox.target=cpu")
    verdicts = rows(tmp_path / "out.jsonl")
    assert [(row["status"], row["reward"]) for row in verdicts] == [
        ("wrong", 0),
        ("no_kernel", 0),
        ("bad_task", None),
    ]
    assert "NameError" in verdicts[2]["feedback"]


def test_an_output_never_overwrites_an_input(tiny, tmp_path):
    source = write_rows(
        tmp_path / "in.jsonl", [{"id": "a", "reference": (ROOT / TASK).read_text(), "candidate": ""}]
    )
    before = source.read_bytes()
    (link := tmp_path / "link.jsonl").symlink_to(source)
    assert "is the input file" in refusal("score", "--input", source, "--output", link)
    assert "is the input file" in refusal("eval", *tiny, f"data.tasks={source}", "--output", link)
    assert source.read_bytes() == before
