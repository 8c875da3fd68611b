"""Runs the stitch program as its users do."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
STITCH = Path(os.environ.get("STITCH", ROOT / "build" / "stitch"))
PUBLIC_DATA = Path(os.environ.get("STITCH_PUBLIC_DATA", ROOT / "public-data")).resolve()

needs_gpu = pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="needs a GPU")
needs_public_data = pytest.mark.skipif(
    not (PUBLIC_DATA / "kernelbench_tasks.jsonl").exists(),
    reason="the public data is absent; set STITCH_PUBLIC_DATA",
)


def torchrun(ranks):
    return [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--no-python",
        f"--nproc-per-node={ranks}",
    ]


def mpirun(ranks):
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", str(ranks)]


def stitch(*arguments, launcher=(), status=0, cwd=ROOT):
    result = subprocess.run(
        [*launcher, STITCH, *arguments], cwd=cwd, capture_output=True, text=True, timeout=1200
    )
    assert result.returncode == status, result.stderr
    return result


def refusal(*arguments, **options):
    """The one message of a command that the user got wrong."""
    result = stitch(*arguments, status=2, **options)
    errors = [line for line in result.stderr.splitlines() if " info: " not in line]
    assert len(errors) == 1 and result.stdout == "", result.stderr
    return errors[0]


def rows(path):
    return [json.loads(line) for line in Path(path).read_bytes().splitlines()]


def write_rows(path, values):
    path.write_text("".join(json.dumps(value) + "\n" for value in values))
    return path


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.name != ".lock"}


def hub_model(name):
    from huggingface_hub import snapshot_download

    try:
        snapshot_download(name, allow_patterns=["config.json"])
    except OSError:
        pytest.skip(f"{name} cannot be downloaded")
    return name


def right(job):
    return {"id": job["id"], "status": "correct", "speedup": 2, "feedback": "", "seconds": 0, "evidence": {}}
