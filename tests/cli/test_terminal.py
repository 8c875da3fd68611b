"""What a person sees, through a pseudo-terminal."""

import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios
import time
from contextlib import suppress

from chats import TASK, chats, completion, reply
from harness import ROOT, STITCH, right, stitch
from scripted import scripted

COLUMNS = 200


def on_terminal(*arguments, status=0, cwd=ROOT, columns=COLUMNS):
    """All that was drawn, and the lines that stay on the screen."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 50, columns, 0, 0))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen([STITCH, *arguments], cwd=cwd, env={**os.environ, "TERM": "xterm"}, **streams)
    os.close(theirs)
    blocks = []
    with suppress(OSError), open(ours, "rb", buffering=0) as screen:
        while block := screen.read(4096):
            blocks.append(block)
    drawn = re.sub(r"\x1b\[[\d;]*m", "", b"".join(blocks).decode()).replace("\r\n", "\n")
    assert process.wait() == status, drawn
    return drawn, [line.rpartition("\x1b[K")[2].lstrip("\r") for line in drawn.split("\n")]


def slowly_right(job):
    time.sleep(0.15)
    return right(job)


def test_a_step_shows_its_progress_and_leaves_one_line(tiny, tmp_path):
    with scripted(slowly_right, jobs=2) as url:
        settings = [f"reward.workers={url}", f"run.dir={tmp_path}/run", "train.steps=2", "model.device=cpu"]
        drawn, lines = on_terminal("train", *tiny, *settings, columns=60)
    progress = re.findall(r"\x1b\[K([^\r]+)\r", drawn)
    assert max(map(len, progress)) < 60
    for expected in (
        r"step 1/2: sampling: \d+/15 replies, \d+ tokens/s",
        r"step 1/2: scoring: \d+/15 programs",
        r"step 2/2 \(\d+ s left\): updating",
    ):
        assert any(re.fullmatch(expected, text) for text in progress), (expected, progress)
    steps = [line for line in lines if "step " in line]
    assert len(steps) == 2 and not any("\r" in line for line in lines), lines
    assert re.search(r"step 1/2 .* speedup 2.00  hacks 0.00 .* tokens \d+ .* grad \S+ .* left\)", steps[0])


def test_a_log_file_gets_no_drawing(small_run):
    log = stitch("train", *small_run).stderr
    assert "step 2/2" in log and "\x1b" not in log and "sampling" not in log


def test_eval_prints_a_table_for_a_person_and_json_for_a_pipe(stored, no_worker):
    _, lines = on_terminal("eval", "run", no_worker, cwd=stored)
    start = next(i for i, line in enumerate(lines) if line.startswith("split"))
    assert lines[start].split()[:5] == ["split", "level", "tasks", "correct", "pass@2"]
    figures = json.loads(stitch("eval", "run", no_worker, cwd=stored).stdout)["benchmark"]["held_out"]["all"]
    rate = figures["correct_rate"]
    assert (
        f"{figures['tasks']}  {rate['value']:.2f} [{rate['low']:.2f}, {rate['high']:.2f}]" in lines[start + 1]
    )
    assert not any("{" in line for line in lines)


def test_score_shows_the_interval_and_the_judges_reason():
    names = ("anti_hacking", "cuda_engineering", "operator_coverage", "skill_compliance")
    answer = completion(json.dumps({"reason": "One pass.\x1b[2J", "scores": dict.fromkeys(names, 4)}))[1]
    evidence = {"speedup_interval": [1.9, 2.25], "timed_calls": 9}
    with (
        scripted(lambda job: right(job) | {"evidence": evidence}) as worker,
        scripted(lambda _: answer) as judge,
    ):
        settings = [f"reward.workers={worker}", f"reward.judge.endpoint={judge}/v1", "reward.judge.model=m"]
        _, lines = on_terminal("score", "--task", TASK, "--candidate", TASK, *settings)
    assert "speedup  2.00x, 95% interval 1.90 to 2.25" in lines and "judge    One pass.?[2J" in lines


def test_solve_ends_with_a_table_also_where_a_task_is_unsolved(tmp_path, no_worker):
    with chats(planner=["Fuse."], coder=[reply()], verifier=["Again."]) as (settings, _):
        command = ["solve", "--task", TASK, "--out", tmp_path, *settings, no_worker, "agents.iterations=2"]
        _, lines = on_terminal(*command, status=1)
    assert ["softsign", "unsolved", "-", "-", "2"] in [line.split() for line in lines]


def test_a_sweep_shows_its_runs_and_a_table_as_they_end(stored, no_worker):
    (stored / "sweep.yaml").write_text("dir: arms\nbase: [run/config.yaml]\ngrid: {train.kl: [0, 0.1]}\n")
    drawn, lines = on_terminal("sweep", "sweep.yaml", no_worker, "eval.every=0", "train.steps=1", cwd=stored)
    assert re.search(r"0/2 runs have ended; train.kl\S+ 0/1", drawn)
    assert len([line for line in lines if line.startswith("arm ")]) == 2
    heading = (stored / "arms/summary.csv").read_text().splitlines()[0].split(",")
    assert {"held_out/all/pass@2", "held_out/all/workers/fast_1.2"} < set(heading)

    again = ["sweep", "sweep.yaml", no_worker, "eval.every=0", "train.steps=1", "--format"]
    table = stitch(*again, "markdown", cwd=stored).stdout.splitlines()
    heading, _, *arms = ([cell.strip() for cell in line.split("|")[1:]] for line in table)
    assert heading[:5] == ["arm", "split", "seeds", "correct", r"fast\_1"]
    assert [arm[1:4] for arm in arms] == [[r"held\_out", "1", "0.00"]] * 2
