"""Follows a run's logs, and sends them to Weights & Biases, until standard input closes.

Arguments: the run folder, and the byte of samples.jsonl at which this job's rows begin.
"""

import json
import os
import select
import signal
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Row = dict[str, Any]

COLUMNS = ["step", "task", "skill", "status", "reward", "advantage", "speedup", "reply", "feedback"]
MOST_SAMPLES = 128  # of a step
PAUSE_S = 2


class Log:
    """A JSON Lines file that is still being written."""

    def __init__(self, path: Path, offset: int = 0) -> None:
        self._path = path
        self._offset = offset

    def rows(self, last_step: float = float("inf")) -> Iterator[Row]:
        """The whole ones that have not been read yet."""
        with self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n") or (row := json.loads(line))["step"] > last_step:
                    return
                self._offset += len(line)
                yield row


class Follower:
    def __init__(self, folder: Path, samples_offset: int) -> None:
        import wandb
        import yaml

        self._folder = folder
        self._metrics = Log(folder / "metrics.jsonl")
        self._samples = Log(folder / "samples.jsonl", samples_offset)
        self._config = yaml.safe_load((folder / "config.yaml").read_text(encoding="utf-8"))
        options = self._config["wandb"]
        # The id makes one run of all jobs. Its steps may only grow.
        self._state_file = folder / "wandb" / "stitch.json"
        place = [options["entity"], options["project"]]
        self._state: Row = {"version": 1, "id": uuid.uuid4().hex[:16], "step": -1, "place": place}
        stored = json.loads(self._state_file.read_bytes()) if self._state_file.exists() else {}
        if stored.get("place", place) == place:  # Another project has none of the steps.
            self._state |= stored
        self._save()
        self._table = wandb.Table
        self._run = wandb.init(
            project=options["project"],
            entity=options["entity"] or None,
            name=options["name"] or folder.resolve().name,
            group=options["group"] or None,
            mode="offline" if options["mode"] == "offline" else None,
            id=self._state["id"],
            resume="allow",
            dir=folder,
            config=self._config,
            settings=wandb.Settings(console="off", quiet=True, disable_git=True, disable_code=True),
        )

    def catch_up(self) -> None:
        start = self._folder / "evaluations" / "step-00000000.json"
        if self._state["step"] < 0 and start.exists():
            figures = json.loads(start.read_bytes())
            self._send(
                0, {f"eval/{name}": x for name, x in figures.items() if name not in ("version", "steps")}
            )
        for row in self._metrics.rows():
            index = row.pop("step")
            del row["version"]
            samples = [sample for sample in self._samples.rows(index) if sample["step"] == index]
            self._send(index + 1, row, samples)

    def finish(self) -> None:
        self._run.finish()

    def _send(self, step: int, metrics: Row, samples: list[Row] | None = None) -> None:
        if step <= self._state["step"]:
            return
        values: Row = {name: value for name, value in metrics.items() if isinstance(value, int | float)}
        every = self._config["wandb"]["samples_every"]
        if samples and every and (step % every == 0 or step == self._config["train"]["steps"]):
            rows = [[step, *(sample[name] for name in COLUMNS[1:])] for sample in samples[:MOST_SAMPLES]]
            values["sample_table"] = self._table(columns=list(COLUMNS), data=rows)
        self._run.log(values, step=step, commit=True)
        self._state["step"] = step
        self._save()

    def _save(self) -> None:
        self._state_file.parent.mkdir(exist_ok=True)
        partial = self._state_file.with_suffix(".partial")
        partial.write_text(json.dumps(self._state))
        partial.replace(self._state_file)


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.SIG_IGN)  # The trainer may still log a step.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # An offline run sends nothing anywhere.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        follower = Follower(Path(sys.argv[1]), int(sys.argv[2]))
        while not select.select([sys.stdin], [], [], PAUSE_S)[0]:
            follower.catch_up()
        follower.catch_up()
        follower.finish()
    except Exception as error:
        advice = (
            f"; install it with {sys.executable} -m pip install wandb"
            if isinstance(error, ImportError)
            else ""
        )
        print(f"warning: training goes on without Weights & Biases: {error}{advice}", file=sys.stderr)


if __name__ == "__main__":
    main()
