import json
import os
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest
from harness import ROOT, rows
from test_quickstart import assert_learned


def make_venv(folder):
    """Links to this Python's packages, with PyTorch's headers really in another place."""
    venv.create(folder, symlinks=True)
    ours = Path(find_spec("torch").origin).parents[1]
    (theirs,) = folder.glob("lib/*/site-packages")
    shutil.copytree(ours / "torch/include", theirs / "torch/include")
    for entry in [*ours.iterdir(), *(ours / "torch").iterdir()]:
        if not (link := theirs / entry.relative_to(ours)).exists():
            link.symlink_to(entry)


def test_an_installed_stitch_needs_nothing_of_the_checkout(tmp_path):
    subprocess.run(["cmake", "--install", ROOT / "build", "--prefix", tmp_path / "first"], check=True)
    prefix = (tmp_path / "first").rename(tmp_path / "moved préfix")
    prompts = prefix / "lib/stitch/share/data/prompts"

    def installed(*arguments, python=sys.executable):
        command = [prefix / "bin/stitch", *arguments]
        environment = {**os.environ, "STITCH_PYTHON": python}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert not [path for path in prefix.rglob("*") if path.is_symlink()]
    candidate = ["--task", prompts / "example_task.py", "--candidate", prompts / "example_cpu.py"]
    scored = installed("score", *candidate, "--json", "sandbox.target=cpu")
    assert json.loads(scored.stdout)["status"] == "correct", scored.stderr

    make_venv(prefix / "lib/stitch/venv")
    programs = ROOT / "tests/sandbox"
    candidate = ["--task", programs / "tasks/relu.py", "--candidate", programs / "candidates/pybind.py"]
    settings = ["sandbox.target=cpu", "sandbox.containment=off", f"sandbox.cache_dir={tmp_path}/cache"]
    scored = installed("score", *candidate, "--json", *settings, python="")
    assert json.loads(scored.stdout)["evidence"]["builds_fast"] == 1, scored.stderr
    assert "which /bin/false is not" in installed("--version", python="/bin/false").stderr


@pytest.mark.long
def test_the_manuals_commands_work_in_a_folder_of_links_to_an_installed_stitch(tmp_path):
    subprocess.run(["cmake", "--install", ROOT / "build", "--prefix", tmp_path / "prefix"], check=True)
    (work := tmp_path / "work").mkdir()
    commands = """
ln -s ../prefix/lib/stitch/share/* .
scripts/quickstart
again=(-c configs/quickstart.yaml -c configs/reward/brevity.yaml train.steps=1)
scripts/cluster/torchrun --first 127.0.0.1:29517 --nodes 1 --node 0 --ranks 2 "${again[@]}" run.dir=runs/two
"""
    subprocess.run(["bash", "-euc", commands], cwd=work, check=True)
    assert_learned(work / "runs/quickstart")
    assert len(rows(work / "runs/two/metrics.jsonl")) == 1
