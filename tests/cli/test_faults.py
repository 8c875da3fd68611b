"""Runs that are killed, stopped or starved end in recovery or in a clear exit."""

import os
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from chats import judgement
from harness import mpirun, rows, stitch, torchrun
from jobs import assert_each_step_once, assert_same_run, bare_ranks, checkpoints, steps_logged, training
from scripted import scripted, wrong
from serving import program, serving, wait_until

STEPS = 8


@pytest.fixture(scope="module")
def worker():
    with serving() as server:
        yield server


@pytest.fixture(scope="module")
def small(tiny):
    return [*tiny, "model.device=cpu", "sandbox.target=cpu", f"train.steps={STEPS}", "checkpoint.every=0"]


@pytest.fixture(scope="module")
def varied(small, worker):
    """All that has state: rounds sampled ahead, the pool, a schedule, evaluations and the best checkpoint."""
    return [
        *(*small, f"reward.workers={worker.url}", "model.lora.rank=4", "train.learning_rate=3e-3"),
        *("train.staleness=1", "train.schedule=cosine", "train.warmup_steps=2", "train.mini_batch=2"),
        *("eval.every=3", "eval.replies=1", "data.feedback=[]", "checkpoint.keep=2"),
    ]


@pytest.fixture(scope="module")
def undisturbed(varied, tmp_path_factory):
    run = tmp_path_factory.mktemp("undisturbed") / "run"
    stitch("train", *varied, "checkpoint.every=2", f"run.dir={run}")
    return run


def test_evaluations_are_logged_and_the_best_checkpoint_is_kept(undisturbed):
    metrics = rows(undisturbed / "metrics.jsonl")
    measured = {row["step"] + 1: row["eval/reward/mean"] for row in metrics if "time/eval" in row}
    assert list(measured) == [3, 6, 8]
    for steps, mean in measured.items():
        rewards = [row["reward"] for row in rows(undisturbed / f"evaluations/step-{steps:08}.jsonl")]
        assert mean == pytest.approx(sum(rewards) / 8)
    best = max(measured, key=measured.get)
    assert checkpoints(undisturbed) == sorted({best, 6, 8})
    assert (undisturbed / "best").resolve().name == f"step-{best:08}"
    assert [row["staleness"] for row in metrics] == [0] + [1] * 7
    assert [row["learning_rate"] for row in metrics[::5]] == pytest.approx([1.5e-3, 1.5e-3])


def test_sigterm_in_the_middle_of_a_step_leaves_a_checkpoint(varied, undisturbed, worker, tmp_path):
    run = tmp_path / "run"
    with training(run, *varied) as job:
        job.wait_for_steps(1)
        worker.process.send_signal(signal.SIGSTOP)  # The step that is under way cannot end now.
        try:
            job.process.terminate()
            status, log = job.end()
        finally:
            worker.process.send_signal(signal.SIGCONT)
    assert status == -signal.SIGTERM and "the same command resumes" in log, log
    assert (run / f"checkpoints/step-{checkpoints(run)[-1]:08}/backlog.safetensors").exists()
    stitch("train", *varied, f"run.dir={run}")
    assert_same_run(run, undisturbed)


def test_a_killed_run_ends_as_an_undisturbed_one(varied, undisturbed, tmp_path):
    with training(tmp_path / "run", *varied, "checkpoint.every=2") as job:
        job.wait_for_steps(3)
        job.process.kill()
    assert "resuming from" in stitch("train", *varied, "checkpoint.every=2", f"run.dir={tmp_path}/run").stderr
    assert_same_run(tmp_path / "run", undisturbed)


@pytest.mark.long
def test_twenty_runs_that_are_killed_at_random_end_as_an_undisturbed_one(varied, undisturbed, tmp_path):
    chance = random.Random(0)
    duration = sum(row["time/step"] for row in rows(undisturbed / "metrics.jsonl")[-3:]) / 3
    arguments = [*varied, "checkpoint.every=2", "reward.workers=[]"]
    torn = 0
    for trial in range(20):
        run = tmp_path / str(trial)
        with training(run, *arguments) as job:
            if trial % 2:
                folder = run / f"checkpoints/step-{chance.choice([2, 4, 6, 8]):08}"
                while not folder.exists():
                    assert job.process.poll() is None
                time.sleep(chance.uniform(0, 0.004))
            else:
                job.wait_for(lambda run=run: (run / "config.yaml").exists())
                job.wait_for_steps(chance.randrange(STEPS - 1))
                time.sleep(chance.uniform(0, duration))
            job.process.kill()
        torn += len(list(run.glob("checkpoints/*"))) > len(checkpoints(run))
        stitch("train", *arguments, f"run.dir={run}")
        assert_same_run(run, undisturbed)
        assert checkpoints(run) == checkpoints(undisturbed)
    print(f"{torn} of the 20 were killed in the middle of a checkpoint")
    assert torn >= 3


@pytest.mark.parametrize(
    "victim, number, message",
    [
        (1, signal.SIGKILL, "rank 1 has ended"),
        pytest.param(0, signal.SIGKILL, "rank 0", marks=pytest.mark.long),
        (1, signal.SIGSTOP, "rank 1 has been silent for 3 s"),
        pytest.param(0, signal.SIGSTOP, "rank 0 has been silent for 3 s", marks=pytest.mark.long),
        pytest.param(1, signal.SIGTERM, "rank 1: stopped by SIGTERM", marks=pytest.mark.long),
    ],
)
def test_a_lost_rank_ends_the_other_and_one_rank_carries_on(varied, tmp_path, victim, number, message):
    run = tmp_path / "run"
    arguments = [*varied, "run.silence_s=3", "eval.every=0"]
    with bare_ranks(run, arguments, arguments) as ranks:
        ranks[0].wait_for_steps(2)
        ranks[victim].process.send_signal(number)
        status, log = ranks[1 - victim].end()
    assert status == (-signal.SIGTERM if number == signal.SIGTERM else 1) and message in log, log
    assert ("resuming from" in stitch("train", *arguments, f"run.dir={run}").stderr) == (victim > 0)
    assert_each_step_once(run, STEPS)


@pytest.mark.long
def test_torchrun_restarts_a_job_from_its_checkpoint(small, tmp_path):
    with training(tmp_path / "run", *small, launcher=[*torchrun(2), "--max-restarts=1"]) as job:
        job.wait_for_steps(3)
        os.kill(job.rank(1), signal.SIGKILL)
        status, log = job.end()
    assert status == 0 and "resuming from" in log, log
    stitch("train", *small, f"run.dir={tmp_path}/whole", launcher=torchrun(2))
    assert_same_run(tmp_path / "run", tmp_path / "whole")


@pytest.mark.long
@pytest.mark.parametrize("launcher", [torchrun, mpirun])
def test_sigterm_to_the_launcher_leaves_a_checkpoint_for_more_ranks(varied, tmp_path, launcher):
    run = tmp_path / "run"
    with training(run, *varied, "eval.every=0", launcher=launcher(2)) as job:
        job.wait_for_steps(2)
        job.process.terminate()
        status, log = job.end()
    assert status != 0 and checkpoints(run), log
    assert "resuming from" in stitch("train", *varied, f"run.dir={run}", launcher=launcher(3)).stderr
    assert_each_step_once(run, STEPS)


@pytest.mark.parametrize(
    "change, message",
    [
        ("reward.tau=0.5", "reward.tau (0.5, not 0.3)"),
        pytest.param("model.path={quickstart}/final", "its model", marks=pytest.mark.long),
        pytest.param("data.tasks=data/quickstart/tasks/hinge.py", "its data", marks=pytest.mark.long),
        pytest.param("data.prompts=data/prompts", "its templates", marks=pytest.mark.long),
    ],
)
def test_ranks_that_differ_take_no_step(varied, request, tmp_path, change, message):
    if "{quickstart}" in change:
        change = change.format(quickstart=request.getfixturevalue("quickstart"))
    arguments = [*varied, "eval.every=0"]
    with bare_ranks(tmp_path / "run", arguments, [*arguments, change]) as ranks:
        (status, log), (other, _) = ranks[0].end(), ranks[1].end()
    assert status == other == 2 and f"rank 1 differs from rank 0 in {message}" in log, log
    assert steps_logged(tmp_path / "run") == 0


@pytest.mark.long
def test_waiting_for_rewards_does_not_trip_the_ranks_time_out(small, tmp_path):
    def slow_for_one_reply(job):
        time.sleep(25 if job["id"].startswith("0-0-") else 0)
        return wrong(job)

    with scripted(slow_for_one_reply) as url:
        arguments = [*small, f"reward.workers={url}", "run.timeout_s=10", "train.steps=1"]
        stitch("train", *arguments, f"run.dir={tmp_path}", launcher=torchrun(2))
    (metrics,) = rows(tmp_path / "metrics.jsonl")
    assert metrics["unscored"] == 0 and metrics["idle/score"] > 10


def test_a_worker_that_is_alive_but_never_answers_meets_the_deadline(small, tmp_path):
    released = threading.Event()

    def only_in_the_first_steps(job):
        if not job["id"].startswith(("0-", "1-")):
            released.wait()
        return wrong(job)

    with scripted(only_in_the_first_steps) as url:
        arguments = [*small, f"reward.workers={url}", "reward.deadline_s=3", f"run.dir={tmp_path}"]
        log = stitch("train", *arguments, status=1).stderr
        assert "rewards were lost" in log and "reward.deadline_s" in log
        assert len(rows(tmp_path / "metrics.jsonl")) == 2 and checkpoints(tmp_path)
        released.set()
        stitch("train", *arguments)
    assert_each_step_once(tmp_path, STEPS)


@pytest.mark.parametrize("has_another", [pytest.param(True, marks=pytest.mark.long), False])
def test_a_frozen_worker_is_replaced_or_ends_the_run(small, worker, tmp_path, has_another):
    with serving() as frozen:
        workers = (
            f"reward.workers=[{frozen.url}, {worker.url}]" if has_another else f"reward.workers={frozen.url}"
        )
        with training(tmp_path / "run", *small, workers, "run.silence_s=4") as job:
            job.wait_for_steps(1)
            frozen.process.send_signal(signal.SIGSTOP)
            status, log = job.end()
    assert f"{frozen.url} has been silent for 4 s" in log, log
    if has_another:
        assert status == 0
        assert_each_step_once(tmp_path / "run", STEPS)
        more = stitch("train", *small, workers, f"train.steps={STEPS + 1}", f"run.dir={tmp_path}/run")
        assert f"{frozen.url} does not answer, and is left out" in more.stderr
    else:
        assert status == 1 and ("rewards were lost" in log or "no worker is left" in log)


@pytest.mark.long
def test_one_nodes_dead_worker_ends_the_job_though_most_rewards_still_come(small, worker, tmp_path):
    arguments = [*small, "run.silence_s=3", "reward.max_lost_share=0.9", "train.steps=100"]
    with serving() as doomed:
        by_rank = ([*arguments, f"reward.workers={server.url}"] for server in (worker, doomed))
        with bare_ranks(tmp_path / "run", *by_rank) as ranks:
            ranks[0].wait_for_steps(1)
            doomed.process.kill()
            status, log = ranks[0].end()
    assert status == 1 and "rank 1: no worker is left" in log, log
    assert not any(row["unscored"] for row in rows(tmp_path / "run/metrics.jsonl"))


def test_a_judge_that_goes_down_stops_the_run_until_it_is_back(small, worker, tmp_path):
    down = threading.Event()
    run = tmp_path / "run"
    with scripted(lambda _: None if down.is_set() else judgement(3)) as url:
        judge = [
            f"reward.judge.{key}" for key in (f"endpoint={url}", "model=any", "retries=1", "cache=false")
        ]
        arguments = [*small, *judge, f"reward.workers={worker.url}"]
        with training(run, *arguments) as job:
            job.wait_for_steps(1)
            down.set()
            status, log = job.end()
        assert status == 1 and "the judge gives no scores" in log, log
        assert all(row["unscored"] <= 5 for row in rows(run / "metrics.jsonl"))
        down.clear()
        assert "resuming from" in stitch("train", *arguments, f"run.dir={run}").stderr
    assert [row["step"] for row in rows(run / "metrics.jsonl")] == list(range(STEPS))


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m", "none", folder]).returncode != 0:
        pytest.skip("needs the right to mount a small file system")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk, room):
    stat = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes(stat.f_bavail * stat.f_frsize - room))
    return disk / "filler"


@pytest.mark.parametrize(
    "every", [1, pytest.param(100, marks=pytest.mark.long)], ids=["in a checkpoint", "in the logs"]
)
def test_a_full_disk_ends_the_run_and_leaves_its_checkpoint_whole(varied, undisturbed, disk, every):
    run = disk / "run"
    with training(run, *varied, "checkpoint.every=1") as job:
        job.wait_for(lambda: checkpoints(run))
        job.process.kill()
    before = checkpoints(run)
    filler = fill(disk, room=200_000 if every == 1 else 20_000)
    log = stitch("train", *varied, f"checkpoint.every={every}", f"run.dir={run}", status=1).stderr
    assert "No space left on device" in log and set(before[-1:]) <= set(checkpoints(run)), log
    filler.unlink()
    stitch("train", *varied, f"run.dir={run}")
    assert_same_run(run, undisturbed)


def test_a_full_scratch_disk_is_not_the_programs_fault(disk, tmp_path):
    if "ok landlock" not in " ".join(stitch("doctor", "sandbox.target=cpu").stdout.split()):
        pytest.skip("this machine lacks landlock")
    settings = ["sandbox.containment=landlock", f"sandbox.cache_dir={tmp_path}/cache"]
    slow_to_build = program("fast").replace('extern "C"', '#include <regex>\nextern "C"', 1)
    with serving(*settings, environment={"TMPDIR": str(disk)}) as server, ThreadPoolExecutor() as pool:
        compilers = ["pgrep", "--full", f"cc1plus.*{disk}"]
        verdict = pool.submit(server.score, program=slow_to_build)
        wait_until(lambda: subprocess.run(compilers, capture_output=True).stdout)
        with server.held():
            filler = fill(disk, room=0)
        for lost in (verdict.result(), server.score(program=program("fast"))):
            assert (lost["status"], lost["reward"]) == ("infra_error", None) and "TMPDIR" in lost["feedback"]
        filler.unlink()
        assert server.score(program=slow_to_build)["status"] == "correct"


@pytest.mark.long
def test_memory_stays_flat_over_500_steps(tiny, tmp_path):
    settings = ["train.steps=500", "checkpoint.keep=2", "train.staleness=1", "data.pool_size=64"]
    stitch("train", *tiny, *settings, "train.learning_rate=1e-5", f"run.dir={tmp_path}")
    metrics = rows(tmp_path / "metrics.jsonl")
    means = {
        key: [sum(row[key] for row in metrics[first : first + 100]) / 100 for first in range(0, 500, 100)]
        for key in ("memory/host_gb", "time/step")
    }
    print(means)
    assert means["memory/host_gb"][-1] < 1.02 * means["memory/host_gb"][1]
