"""The scripts in scripts/cluster, under the real launchers, on two nodes with two ranks each."""

import json
import os
import re
import sys
import time
from pathlib import Path

import pytest
from harness import ROOT, STITCH, rows, stitch, torchrun
from jobs import assert_each_step_once, checkpoints, first_gradient, outcomes, steps_logged
from nodes import require, two_nodes
from serving import wait_until

pytestmark = pytest.mark.long

SCRIPTS = ROOT / "scripts/cluster"
HANG_S = 1200
ONE_STEP = ["model.device=cpu", "train.steps=1"]
# With no regular checkpoint, a run can only resume from one that it wrote on being stopped.
SOME_STEPS = ["model.device=cpu", "train.steps=10", "checkpoint.every=0"]
# Slurm shows SIGNALING while it delivers the SIGCONT that precedes a time limit's warning.
ON_THE_NODES = ("RUNNING", "SIGNALING", "COMPLETING")

SLURM_CONF = """\
ClusterName=test
SlurmctldHost=node0
AuthInfo=socket={folder}/munge.socket,cred_expire=20
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir={folder}/spool-%n
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
MpiDefault=none
SchedulerParameters=sched_interval=2
MailProg=/bin/true
SlurmdParameters=config_overrides
NodeName=node[0-1] CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


def kill_a_rank(node):
    pid = node.run("pgrep", "--full", "--oldest", r"^\S*stitch train ").strip()
    node.run("kill", "-KILL", pid)


def without_model(arguments):
    return [argument for argument in arguments if not argument.startswith("model.path=")]


@pytest.fixture(scope="module")
def warm(quickstart):
    return Path(f"{quickstart}-warm-start")


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    with two_nodes() as made:
        yield made


@pytest.fixture(scope="module")
def assert_same_as_alone(tiny, tmp_path_factory):
    alone = tmp_path_factory.mktemp("alone")
    stitch("train", *tiny, *ONE_STEP, f"run.dir={alone}")
    expected = first_gradient(alone)
    assert expected.norm() > 0.01

    def check(run, log):
        assert "4 ranks" in log, log
        assert outcomes(run) == outcomes(alone)
        error = (first_gradient(run) - expected).norm() / expected.norm()
        print(f"the gradient differs by {error:.1e}")
        assert error < 1e-4

    return check


@pytest.fixture(scope="module")
def assert_undisturbed(tiny, tmp_path_factory):
    """A stop must not leave its mark on a reward, as it would by killing a candidate."""
    whole = tmp_path_factory.mktemp("whole")
    stitch("train", *tiny, *SOME_STEPS, f"run.dir={whole}", launcher=torchrun(4))

    def check(run, log):
        assert "resuming from" in log, log
        assert_each_step_once(run, 10)
        assert outcomes(run) == outcomes(whole)

    return check


class Job:
    """Launchers that were started on the nodes. Only the first node sees the run folder."""

    def __init__(self, cluster, commands, arguments):
        self.run = cluster.nodes[0].disk / "run"
        self.paths = [cluster.folder / f"{node.name}.log" for node in commands]
        self.launchers = [
            node.start(*command, *arguments, f"run.dir={cluster.scratch}/run", log=path)
            for (node, command), path in zip(commands.items(), self.paths, strict=True)
        ]

    def logs(self):
        return [path.read_text() for path in self.paths]

    def wait_for_steps(self, count):
        wait_until(
            lambda: steps_logged(self.run) >= count or any(p.poll() is not None for p in self.launchers)
        )
        assert steps_logged(self.run) >= count, "\n".join(self.logs())

    def statuses(self):
        return [launcher.wait(HANG_S) for launcher in self.launchers]

    def finish(self):
        statuses = self.statuses()
        log = "\n".join(self.logs())
        assert not any(statuses), log
        return log


def under_torchrun(cluster, *arguments, restarts=0):
    command = [SCRIPTS / "torchrun", "--first", "node0", "--nodes", "2", "--ranks", "2"]
    command += ["--max-restarts", str(restarts)]
    return Job(
        cluster, {node: [*command, "--node", str(i)] for i, node in enumerate(cluster.nodes)}, arguments
    )


def under_mpirun(cluster, *arguments, nodes=("--hosts", "node0,node1")):
    require("mpirun")
    first, second = cluster.nodes
    # Stands in for ssh: a shell on the second node reads the command from a pipe.
    agent, pipe = cluster.folder / "agent", cluster.folder / "pipe"
    agent.write_text(f'#!/bin/sh\nshift\necho "$@" >{pipe}\n')
    agent.chmod(0o755)
    pipe.unlink(missing_ok=True)
    os.mkfifo(pipe)
    second.start("sh", pipe, log=cluster.folder / "agent.log")
    variables = [
        f"OMPI_MCA_plm_rsh_agent={agent}",
        "OMPI_ALLOW_RUN_AS_ROOT=1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
    ]
    return Job(cluster, {first: ["env", *variables, SCRIPTS / "mpirun", *nodes, "--ranks", "2"]}, arguments)


class Slurm:
    """A controller on the first node, and both nodes in its one partition."""

    def __init__(self, cluster):
        self.first = cluster.nodes[0]
        self.folder = folder = cluster.folder
        self.run = folder / "run"
        (folder / "slurm.conf").write_text(SLURM_CONF.format(folder=folder))
        (folder / "munge.key").write_bytes(os.urandom(128))
        self.first.run(
            *("munged", "--force", f"--socket={folder}/munge.socket", f"--key-file={folder}/munge.key"),
            *(f"--{kind}-file={folder}/munge.{kind}" for kind in ("log", "pid", "seed")),
        )
        self.first.start("slurmctld", "-D", log=folder / "slurmctld.log")
        for node in cluster.nodes:
            node.start("slurmd", "-D", log=folder / f"slurmd-{node.name}.log")
        wait_until(lambda: self.first.run("sinfo", "--noheader", "--format=%t %D").split() == ["idle", "2"])

    def submit(self, *arguments, script="train.sbatch"):
        self.job = self.first.run(
            *(
                "sbatch",
                "--parsable",
                "--nodes=2",
                "--ntasks-per-node=2",
                "--gres=none",
                f"--output={self.folder}/job.log",
            ),
            *(SCRIPTS / script, *arguments),
        ).strip()

    def log(self):
        return (self.folder / "job.log").read_text()

    def state(self):
        return self.first.run(
            "squeue", "--noheader", "--states=all", "--format=%T", f"--job={self.job}"
        ).strip()

    def is_active(self):
        return self.state() in ("PENDING", "CONFIGURING", *ON_THE_NODES)

    def wait_for_steps(self, count):
        wait_until(lambda: steps_logged(self.run) >= count or not self.is_active())
        assert steps_logged(self.run) >= count, self.log()

    def finish(self, state="COMPLETED"):
        wait_until(lambda: not self.is_active())
        assert self.state() == state, self.log()
        return self.log()


@pytest.fixture
def slurm(cluster, monkeypatch):
    require("munged", "slurmctld", "slurmd", "sbatch", "rsync")
    # Where the tests themselves run in a job, these would lead to its Slurm.
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_", "SRUN_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SLURM_CONF", str(cluster.folder / "slurm.conf"))
    monkeypatch.setenv("STITCH_SCRATCH", str(cluster.scratch))
    return Slurm(cluster)


def test_torchrun_gives_the_replies_and_gradient_of_one_rank(cluster, tiny, assert_same_as_alone):
    job = under_torchrun(cluster, *tiny, *ONE_STEP)
    assert_same_as_alone(job.run, job.finish())


def test_mpirun_gives_the_replies_and_gradient_of_one_rank(cluster, tiny, assert_same_as_alone):
    job = under_mpirun(cluster, *tiny, *ONE_STEP)
    assert_same_as_alone(job.run, job.finish())


def test_slurm_gives_the_replies_and_gradient_of_one_rank(slurm, cluster, tiny, warm, assert_same_as_alone):
    slurm.submit(warm / "final", slurm.run, *without_model(tiny), *ONE_STEP)
    assert_same_as_alone(slurm.run, slurm.finish())
    assert f"{cluster.scratch}/stitch-{os.getuid()}/models" in (slurm.run / "config.yaml").read_text()
    for node in cluster.nodes:
        (scratch,) = node.disk.iterdir()
        assert list(scratch.glob("models/**/*.safetensors")) and list(scratch.glob("cache/*"))


def test_a_slurm_job_starts_its_judge_trains_and_evaluates(slurm, tiny, monkeypatch):
    monkeypatch.setenv("JUDGE_SERVER", str(ROOT / "tests/cli/programs/judge_server"))
    monkeypatch.setenv("JUDGE_PYTHON", sys.executable)
    slurm.submit("scripted", slurm.run, *tiny, *ONE_STEP, "eval.replies=2", script="experiment.sbatch")
    log = slurm.finish()
    assert re.search(r"^split +level +tasks +correct", log, re.MULTILINE) and log.count("4 ranks") == 2, log
    assert {row["judge"] for row in rows(slurm.run / "samples.jsonl")} == {"model:scripted", None}
    assert len(list(slurm.run.glob("evaluations/eval-*.json"))) == 1


def test_a_sweep_submits_jobs_for_its_runs(slurm, cluster, tiny):
    launcher = f"{SCRIPTS}/submit --nodes=1 --ntasks=2 --"
    sweep = cluster.folder / "sweep.yaml"
    sweep.write_text(f"dir: {slurm.run}\nparallel: 2\nlauncher: {launcher}\ngrid: {{run.seed: [1, 2]}}\n")
    slurm.first.run(STITCH, "sweep", sweep, *tiny, *ONE_STEP, "eval.replies=1")
    assert (slurm.run / "summary.csv").read_text().count(",done,") == 2
    assert slurm.first.run("squeue", "--noheader", "--states=all", "--format=%T").split() == ["COMPLETED"] * 4


def test_the_policy_learns_on_two_nodes(cluster, warm):
    arguments = ["-c", "configs/quickstart.yaml", f"data.feedback={warm}/feedback.jsonl", "model.device=cpu"]
    job = under_torchrun(cluster, *arguments, f"model.path={warm}/final")
    job.finish()
    assert steps_logged(job.run) == 40
    before, after = (
        json.loads(stitch("eval", *arguments, f"model.path={run}/final").stdout)["correct_rate"]
        for run in (warm, job.run)
    )
    print(f"the correct rate goes from {before:.1%} to {after:.1%}")
    assert after - before >= 0.35


def test_a_cut_link_ends_both_nodes_and_the_same_command_resumes(cluster, tiny, assert_undisturbed):
    arguments = [*tiny, *SOME_STEPS, "run.silence_s=5"]
    job = under_torchrun(cluster, *arguments)
    job.wait_for_steps(2)
    cluster.cut_link()
    cut = time.monotonic()
    assert all(job.statuses())
    print(f"both nodes have ended {time.monotonic() - cut:.1f} s after the cut")
    for log in job.logs():
        assert re.search(r"rank \d has been silent for 5 s", log), log

    cluster.mend_link()
    job = under_torchrun(cluster, *arguments)
    assert_undisturbed(job.run, job.finish())


def test_mpirun_ends_after_a_cut_link_and_leaves_a_checkpoint(cluster, tiny):
    job = under_mpirun(cluster, *tiny, *SOME_STEPS)
    job.wait_for_steps(2)
    cluster.cut_link()
    assert all(job.statuses())
    (log,) = job.logs()
    assert "lost communication with a remote daemon" in log and checkpoints(job.run), log


def test_torchrun_carries_on_after_a_rank_is_killed(cluster, tiny, assert_undisturbed):
    job = under_torchrun(cluster, *tiny, *SOME_STEPS, restarts=1)
    job.wait_for_steps(2)
    kill_a_rank(cluster.nodes[1])
    log = job.finish()
    assert re.search(r"rank [23] has ended", log), log
    assert_undisturbed(job.run, log)


def test_mpirun_leaves_time_for_a_checkpoint_when_a_rank_is_killed(cluster, tiny):
    hostfile = cluster.folder / "hostfile"
    hostfile.write_text("node0\nnode1\n")
    job = under_mpirun(cluster, *tiny, *SOME_STEPS, nodes=["--hostfile", hostfile])
    job.wait_for_steps(2)
    kill_a_rank(cluster.nodes[1])
    assert all(job.statuses())
    job = under_mpirun(cluster, *tiny, *SOME_STEPS, nodes=["--hostfile", hostfile])
    assert "resuming from" in job.finish()
    assert_each_step_once(job.run, 10)


def test_a_requeued_slurm_job_carries_on(slurm, tiny, warm, assert_undisturbed):
    slurm.submit(warm / "final", slurm.run, *without_model(tiny), *SOME_STEPS)
    slurm.wait_for_steps(2)
    slurm.first.run("scontrol", "requeue", slurm.job)
    assert_undisturbed(slurm.run, slurm.finish())


def test_a_slurm_job_requeues_itself_before_its_time_limit_but_not_after_scancel(slurm, tiny, warm):
    arguments = [warm / "final", slurm.run, *without_model(tiny), *SOME_STEPS]
    slurm.submit(*arguments, "train.steps=100000")
    slurm.wait_for_steps(2)
    # A partition that is down starts no job, and so the limit can be raised again in between.
    slurm.first.run("scontrol", "update", "PartitionName=all", "State=DOWN")
    slurm.first.run("scontrol", "update", f"JobId={slurm.job}", "TimeLimit=5")
    wait_until(lambda: slurm.state() not in ON_THE_NODES)
    assert slurm.state() == "PENDING" and "stopped before the time limit" in slurm.log(), slurm.log()
    slurm.first.run("scontrol", "update", f"JobId={slurm.job}", "TimeLimit=60")
    slurm.first.run("scontrol", "update", "PartitionName=all", "State=UP")

    slurm.wait_for_steps(steps_logged(slurm.run) + 2)
    slurm.first.run("scancel", slurm.job)
    slurm.finish("CANCELLED")

    steps = steps_logged(slurm.run) + 2
    slurm.submit(*arguments, f"train.steps={steps}")
    assert slurm.finish().count("resuming from") == 2
    assert_each_step_once(slurm.run, steps)
