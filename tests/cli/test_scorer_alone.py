"""Commands that load no model need no LibTorch."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from harness import ROOT, STITCH, stitch
from stitch.runner.operations import OPERATIONS

PROMPTS = ROOT / "data/prompts"
SCORE = ["score", "--task", PROMPTS / "example_task.py", "--candidate", PROMPTS / "example_cpu.py", "--json"]


@pytest.mark.parametrize(
    "command", ["tasks list", "--help", "train --dry-run", "rescore run", "report run --out page.html"]
)
def test_the_loader_never_meets_libtorch(stored, monkeypatch, command):
    monkeypatch.setenv("LD_DEBUG", "files")
    loaded = stitch(*command.split(), cwd=stored).stderr
    assert "libstdc++" in loaded and "libtorch" not in loaded


def test_without_the_trainer_it_scores_and_says_what_training_needs(tmp_path):
    shutil.copy(STITCH, tmp_path)
    for name in ("stitch-worker", "libstitch_jail.so", "runtime", "share"):
        (tmp_path / name).symlink_to(STITCH.parent / name)
    assert (
        json.loads(subprocess.check_output([tmp_path / "stitch", *SCORE, "sandbox.target=cpu"]))["status"]
        == "correct"
    )
    refused = subprocess.run([tmp_path / "stitch", "train"], capture_output=True, text=True)
    assert refused.returncode == 2 and "only the scorer was built" in refused.stderr


def test_worker_and_runner_list_the_same_operations():
    header = (ROOT / "src/sandbox/jail/operations.h").read_text()
    assert set(re.findall(r'Operation k\w+\{\s*"(\w+)"', header)) == set().union(*OPERATIONS.values())


@pytest.mark.long
def test_the_scorer_builds_installs_and_scores_without_the_trainer(tmp_path):
    build, python = tmp_path / "build", f"-DSTITCH_PYTHON={sys.executable}"
    subprocess.run(
        [
            "cmake",
            "-S",
            ROOT,
            "-B",
            build,
            "-G",
            "Ninja",
            python,
            "-DSTITCH_TRAINER=OFF",
            "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON",
        ],
        check=True,
    )
    subprocess.run(["cmake", "--build", build, "--target", "stitch"], check=True)
    subprocess.run(["cmake", "--install", build, "--prefix", tmp_path / "prefix"], check=True)
    assert not [*tmp_path.rglob("libstitch_trainer*")]
    assert (
        json.loads(subprocess.check_output([tmp_path / "prefix/bin/stitch", *SCORE, "sandbox.target=cpu"]))[
            "status"
        ]
        == "correct"
    )
