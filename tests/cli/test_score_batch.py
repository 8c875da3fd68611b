"""stitch score on many rows."""

import subprocess
import threading

from harness import STITCH, right, rows, stitch, write_rows
from scripted import scripted


def test_progress_follows_the_verdicts_and_an_interrupted_batch_resumes(tmp_path):
    batch = write_rows(tmp_path / "in.jsonl", [{"id": x, "reference": "r", "candidate": x} for x in "abc"])
    asked, released = [], threading.Event()

    def answer(job):
        asked.append(job["id"])
        if job["id"] == "a":
            released.wait()
        return right(job)

    with scripted(answer) as url:
        command = ["score", "--input", batch, "--output", tmp_path / "out.jsonl", f"reward.workers={url}"]
        with subprocess.Popen([STITCH, *command], stderr=subprocess.PIPE, text=True) as first:
            progress = [first.stderr.readline() for _ in range(2)]
            first.kill()
        released.set()
        assert "2/3" in progress[1] and '"a"' not in "".join(progress)

        asked.clear()
        stitch(*command)
        assert asked == ["a"] and [row["id"] for row in rows(tmp_path / "out.jsonl")] == list("abc")
        stitch(*command)
        assert sorted(asked) == list("aabc")


def test_a_tasks_programs_go_to_one_worker_and_the_tasks_to_all(tmp_path):
    programs = [{"id": f"{t}{p}", "reference": t, "candidate": str(p)} for t in "abcdef" for p in range(5)]
    batch = write_rows(tmp_path / "in.jsonl", programs)
    tasks = [set(), set()]

    def worker(number):
        return scripted(lambda job: tasks[number].add(job["reference"]) or right(job), jobs=2)

    with worker(0) as first, worker(1) as second:
        stitch("score", "--input", batch, "--output", tmp_path / "out", f"reward.workers=[{first}, {second}]")
    assert not tasks[0] & tasks[1] and min(map(len, tasks)) >= 2
