"""What a run measures and trains on, and how it stops, with the stored model and scripted workers."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from harness import STITCH, contents, mpirun, needs_gpu, refusal, rows, stitch, torchrun
from jobs import checkpoints, training
from scripted import scripted, wrong
from serving import family, wait_until


def test_eval_measures_every_task_once_and_counts_a_long_prompt_as_a_failure(stored, small_run):
    source = (stored / "tasks/hinge.py").read_text()
    (stored / "tasks/long.py").write_text(source.replace("4.0", "5.0") + "# Words.\n" * 200)

    def right(job):
        return wrong(job) | {"status": "correct", "speedup": 2}

    with scripted(right) as url:
        settings = [f"reward.workers={url}", "eval.split=all", "data.samples_per_skill=1"]
        result = stitch(
            "eval",
            *small_run,
            *settings,
            f"data.held_out={stored}/tasks/held_out",
            "--output",
            stored / "s.jsonl",
        )
    summary, samples = json.loads(result.stdout), rows(stored / "s.jsonl")
    assert sorted(row["task"] for row in samples) == sorted(["cubic", "hinge", "long", "softsign"] * 2)
    correct = [row["task"] for row in samples if row["status"] == "correct"]
    seen = summary["benchmark"]["seen"]["all"]
    assert (seen["tasks"], seen["samples"]) == (3, 6) and "such as that of long" in result.stderr
    assert seen["correct_rate"]["value"] == pytest.approx((len(correct) - correct.count("cubic")) / 6)
    assert summary["correct_rate"] == len(correct) / 8 > 0


def test_the_best_checkpoint_is_not_chosen_on_the_tasks_that_eval_reports(stored, small_run):
    held_out = (stored / "tasks/held_out/cubic.py").read_text()

    def test_falls_and_the_rest_rises(job):
        is_first = not (stored / "new/metrics.jsonl").read_text()
        return wrong(job) | (
            {"status": "correct", "speedup": 2} if (job["reference"] == held_out) == is_first else {}
        )

    with scripted(test_falls_and_the_rest_rises) as url:
        stitch("train", *small_run, f"reward.workers={url}", "eval.every=1", "eval.replies=16")
    first, second = rows(stored / "new/metrics.jsonl")
    assert first["eval/reward/mean"] > second["eval/reward/mean"]
    assert (stored / "new/best").resolve().name == "step-00000002"


def test_a_changed_model_template_or_rubric_stops_a_resume(stored, small_run):
    shutil.copy(Path(__file__).parents[2] / "data/rubric.yaml", stored)
    arguments = ["train", *small_run, f"reward.rubric={stored}/rubric.yaml"]
    stitch(*arguments)
    edits = {
        "model/config.json": ("10000", "20000"),
        "model/chat_template.jinja": ("<|coder|>", "<|coder|> "),
        "prompts/optimize.md": ("{{program}}", "Here: {{program}}"),
        "rubric.yaml": ("weight: 1", "weight: 2"),
    }
    for name, edit in edits.items():
        (stored / name).write_text((stored / name).read_text().replace(*edit))
    before = contents(stored)
    message = refusal(*arguments, "train.steps=3")
    assert all(what in message for what in ("model weights", "tokenizer", "templates", "rubric"))
    assert "data" not in message.replace(str(stored), "") and contents(stored) == before


@pytest.mark.parametrize("key", ["sandbox.memory_mb", "sandbox.run_timeout_s"])
def test_a_changed_limit_that_decides_verdicts_stops_a_resume(stored, no_worker, key):
    assert key in refusal(
        "train", "-c", "run/config.yaml", no_worker, "train.steps=3", f"{key}=2000", cwd=stored
    )


def test_a_run_leaves_the_users_own_checkpoints(stored, small_run):
    mine = stored / "new/checkpoints/step-500/model.safetensors"
    mine.parent.mkdir(parents=True)
    mine.write_text("Mine.")
    stitch("train", *small_run, "train.steps=1")
    assert mine.read_text() == "Mine."


def test_the_best_checkpoint_outlives_a_resume_without_its_metric(stored, no_worker):
    stitch("train", "-c", "run/config.yaml", no_worker, "train.steps=3", "checkpoint.best=none", cwd=stored)
    assert checkpoints(stored / "run") == [2, 3]


def test_a_resume_keeps_the_rows_after_its_checkpoint_beside_the_logs(stored, no_worker):
    for name in ("metrics", "samples"):
        with open(stored / f"run/{name}.jsonl", "a") as log:
            log.write('{"step":2,"clue":true}\n')
    stitch("train", "-c", "run/config.yaml", no_worker, "train.steps=3", cwd=stored)
    for name in ("metrics", "samples"):
        assert rows(stored / f"run/{name}.interrupted.jsonl") == [{"step": 2, "clue": True}]


def test_a_damaged_checkpoint_is_named_and_the_one_before_resumes(stored, small_run):
    arguments = ["train", *small_run, "checkpoint.every=1", "checkpoint.best=none"]
    stitch(*arguments, "checkpoint.keep=2")
    file = stored / "new/checkpoints/step-00000002/adapter_model.safetensors"
    file.write_bytes(file.read_bytes()[:-8000] + bytes(8000))
    log = stitch(*arguments, "checkpoint.keep=1", "train.steps=3").stderr
    assert f"resuming from {stored}/new/checkpoints/step-00000001" in log
    assert "step-00000002 is damaged: adapter_model.safetensors" in log


def test_one_bad_task_verdict_does_not_drop_the_task(stored, small_run):
    def under_load(job):
        return wrong(job) | ({"status": "bad_task"} if job["id"].startswith("0-0-") else {})

    with scripted(under_load) as url:
        stitch("train", *small_run, f"reward.workers={url}", "data.skills.optimize=0")
    samples = rows(stored / "new/samples.jsonl")
    assert samples[0]["task"] in {row["task"] for row in samples if row["step"] == 1}
    assert "bad_task" in {row["status"] for row in samples[:4]}


def test_a_run_that_skipped_every_update_fails(stored, small_run):
    (stored / "huge.py").write_text("def term(reply, sample, verdict):\n    return 1e60 * len(reply)\n")
    settings = [
        f"reward.terms={stored}/huge.py:term",
        "reward.divide_by_spread=false",
    ]  # It overflows float32.
    log = stitch("train", *small_run, *settings, status=1).stderr
    assert "gradient was not finite" in log and not (stored / "new/final").exists()


def test_a_short_run_whose_checkpoints_are_gone_does_not_start_again(stored, small_run):
    stitch("train", *small_run, "checkpoint.every=0")
    for name in ("checkpoints", "final"):
        shutil.move(stored / "new" / name, stored / name)
    assert "checkpoints are gone" in refusal("train", *small_run, "checkpoint.every=0")


def test_a_dropped_terminal_leaves_a_checkpoint(stored, small_run):
    # Tests under nohup would pass on to it that the signal is ignored.
    command = ["env", "--default-signal=HUP", STITCH, "train", *small_run, "train.steps=100000"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
        next(line for line in process.stderr if b"step 2/" in line)
        process.stderr.close()
        os.killpg(process.pid, signal.SIGHUP)
        try:
            process.wait(60)
        finally:
            process.kill()
    assert process.returncode != 0 and checkpoints(stored / "new")


def test_under_mpirun_a_checkpoint_needs_no_grace(stored, small_run):
    with training(stored / "new", *small_run, "train.steps=100000", launcher=mpirun(2)) as job:
        job.wait_for_steps(3)
        for rank in [job.rank(0), job.rank(1)]:
            with suppress(ProcessLookupError):
                os.kill(rank, signal.SIGKILL)
        job.end()
    (done,) = checkpoints(stored / "new")[-1:]
    steps = max(done, len(rows(stored / "new/metrics.jsonl"))) + 1
    assert "resuming from" in stitch("train", *small_run, f"train.steps={steps}").stderr
    assert checkpoints(stored / "new") == [steps]


def listening_addresses(pid):
    sockets = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(OSError):
            sockets.add(os.readlink(link))
    lines = [
        line.split() for name in ("tcp", "tcp6") for line in Path("/proc/net", name).read_text().splitlines()
    ]
    return {
        line[1].partition(":")[0] for line in lines if line[3] == "0A" and f"socket:[{line[9]}]" in sockets
    }


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("launcher", [torchrun, mpirun])
def test_on_one_node_ranks_listen_on_loopback_only_and_keep_off_the_launchers_store(
    stored, small_run, launcher, device
):
    arguments = [*small_run, "train.steps=100000", f"model.device={device}", "model.dtype=fp32"]
    with training(stored / "new", *arguments, launcher=launcher(2)) as job:
        job.wait_for_steps(1)
        ranks = [job.rank(0), job.rank(1)]
        assert set().union(*map(listening_addresses, ranks)) == {"0100007F"}
        if launcher is torchrun:  # Its agent's store is open to all, and the ranks do without it.
            job.process.send_signal(signal.SIGSTOP)
            job.wait_for_steps(len(rows(stored / "new/metrics.jsonl")) + 3)


def test_a_term_that_hangs_ends_with_the_command(stored, no_worker):
    (stored / "term.py").write_text(
        "import re, subprocess\n"
        "def stuck(reply, task, verdict):\n"
        "    subprocess.Popen(['sleep', '600'])\n"
        f"    open('{stored}/started', 'w').close()\n"
        "    re.match('(a+)+b', 'a' * 99)\n"
    )
    files = ["--task", stored / "tasks/hinge.py", "--candidate", stored / "term.py"]
    with subprocess.Popen(
        [STITCH, "score", *files, no_worker, f"reward.terms={stored}/term.py:stuck"]
    ) as process:
        wait_until((stored / "started").exists)
        others = family(process.pid)[1:]
        process.kill()

    def is_alive(pid):
        with suppress(OSError):
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"

    try:
        wait_until(lambda: not any(map(is_alive, others)), seconds=30)
    finally:
        for pid in filter(is_alive, others):
            os.kill(pid, signal.SIGKILL)
