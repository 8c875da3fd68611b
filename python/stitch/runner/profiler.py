"""The profiler process: runs ncu or nsys on a candidate process that starts afresh, in the same jail."""

import csv
import os
import signal
import subprocess
import sys

from stitch.runner.forks import CHANNEL_FD

MAX_LOG = 600  # characters from the end of a profiler's output


class ProfilerError(Exception):
    pass


def output_of(command: list[str], report: str) -> str:
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, pass_fds=[CHANNEL_FD], errors="replace"
    )
    # ncu may end with 0 after an error, and with SIGCONT's number once the worker has paused it.
    if done.returncode not in (0, signal.SIGCONT) or not os.path.exists(report):
        raise ProfilerError(done.stdout[-MAX_LOG:].strip())
    return done.stdout


class Profiler:
    def record(self, program: str, options: list[str], report: str) -> None:
        """The candidate process answers this operation and the next ones. This answers its `leave`."""
        output_of([program, *options, sys.executable, "-P", "-m", "stitch.runner.profiled"], report)

    def table(self, program: str, options: list[str], report: str) -> list[dict[str, str]]:
        """The rows of a report. ncu marks its own remarks with ==."""
        lines = output_of([program, *options, report], report).splitlines()
        return list(csv.DictReader(line for line in lines if not line.startswith("==")))
