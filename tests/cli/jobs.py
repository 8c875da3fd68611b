"""Training jobs in the background, and what must be equal in two runs of one."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import torch
from harness import ROOT, STITCH, rows
from safetensors.torch import load_file
from serving import family, wait_until

HANG_S = 300


def steps_logged(run):
    metrics = run / "metrics.jsonl"
    return metrics.read_bytes().count(b"\n") if metrics.exists() else 0


class Job:
    def __init__(self, process, run, log):
        self.process, self.run, self.log = process, run, log

    def wait_for(self, condition):
        def holds():
            assert self.process.poll() is None, self.log.read_text()
            return condition()

        wait_until(holds)

    def wait_for_steps(self, count):
        self.wait_for(lambda: steps_logged(self.run) >= count)

    def rank(self, number):
        """The id of its process."""
        for pid in family(self.process.pid):
            with suppress(OSError):
                variables = set(Path(f"/proc/{pid}/environ").read_bytes().decode().split("\0"))
                is_it = variables & {f"RANK={number}", f"OMPI_COMM_WORLD_RANK={number}"}
                if is_it and Path(f"/proc/{pid}/exe").resolve() == STITCH.resolve():
                    return pid
        raise AssertionError(f"there is no rank {number}")

    def end(self):
        """Its status and its log."""
        return self.process.wait(HANG_S), self.log.read_text()


@contextmanager
def training(run, *arguments, launcher=(), environment=None):
    log = Path(f"{run}-{(environment or {}).get('RANK', '')}.log")
    command = [*launcher, STITCH, "train", *arguments, f"run.dir={run}"]
    variables = {**os.environ, **(environment or {})}
    with (
        open(log, "w") as output,
        subprocess.Popen(command, cwd=ROOT, env=variables, stderr=output) as process,
    ):
        try:
            yield Job(process, run, log)
        finally:
            for pid in family(process.pid) if process.poll() is None else []:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


@contextmanager
def bare_ranks(run, *arguments_by_rank):
    """Ranks without a launcher that would end the others."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    place |= {"WORLD_SIZE": str(len(arguments_by_rank)), "OMP_NUM_THREADS": "1"}
    with ExitStack() as stack:
        yield [
            stack.enter_context(training(run, *own, environment=place | {"RANK": rank, "LOCAL_RANK": rank}))
            for rank, own in zip("0123", arguments_by_rank, strict=False)
        ]


def checkpoints(run):
    return sorted(int(marker.parent.name[5:]) for marker in run.glob("checkpoints/*/complete.json"))


def flat(file):
    tensors = load_file(file)
    return torch.cat([tensors[name].flatten() for name in sorted(tensors)])


def first_gradient(run):
    """After one update, AdamW's running mean is a tenth of the gradient."""
    return flat(run / "checkpoints/step-00000001/adam_mean.safetensors") * 10


def outcomes(run):
    return [
        [row[key] for key in ("id", "reply", "status", "advantage")] for row in rows(run / "samples.jsonl")
    ]


def assert_each_step_once(run, steps):
    """Of a finished run with 15 replies a step."""
    assert [row["step"] for row in rows(run / "metrics.jsonl")] == list(range(steps))
    samples = rows(run / "samples.jsonl")
    assert [row["step"] for row in samples] == sorted(list(range(steps)) * 15)
    assert len({row["id"] for row in samples}) == len(samples)
    assert all(row["reward"] is not None for row in samples)
    assert (run / "final").exists()


def untimed(run):
    """The logs, without what a clock or the machine's memory decides."""
    timed = {"speedup", "earlier_speedup", "seconds", "rubric", "evidence"}
    logs = [run / "metrics.jsonl", run / "samples.jsonl", *sorted(run.glob("evaluations/*.jsonl"))]
    return [
        {
            key: value
            for key, value in row.items()
            if not {*key.split("/")} & {*timed, "time", "idle", "memory"}
        }
        for log in logs
        for row in rows(log)
    ]


def assert_same_run(run, undisturbed):
    assert untimed(run) == untimed(undisturbed)
    (weights,) = undisturbed.glob("final/*.safetensors")
    assert (run / "final" / weights.name).read_bytes() == weights.read_bytes()
