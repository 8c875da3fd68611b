"""Repeats the sandbox's containment tests on machines that lack a layer, and without root."""

import os
import subprocess
import sys

import pytest
from harness import ROOT, stitch

ORDINARY_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
SCORE = ["score", "--task", "data/prompts/example_task.py", "--candidate", "data/prompts/example_cpu.py"]


def without(layers):
    return [sys.executable, ROOT / "tests/support/without.py", layers]


@pytest.fixture(scope="module")
def layers():
    lines = stitch("doctor", "sandbox.target=cpu").stdout.splitlines()
    return {words[1] for words in map(str.split, lines) if words[0] == "ok"}


@pytest.mark.long
@pytest.mark.parametrize(
    "launcher, needed",
    [
        (without("namespaces"), "landlock"),
        (without("landlock"), "namespaces"),
        (ORDINARY_USER, "namespaces"),
    ],
    ids=["without_namespaces", "without_landlock", "ordinary_user"],
)
def test_candidates_stay_contained(launcher, needed, layers):
    if needed not in layers:
        pytest.skip(f"this machine lacks {needed}")
    if launcher is ORDINARY_USER and os.geteuid() != 0:
        pytest.skip("all other tests already run as one")
    command = [*launcher, ROOT / "build/test_sandbox", "--gtest_filter=Containment/*/auto"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 and "[  PASSED  ] 6 tests" in result.stdout, result.stdout + result.stderr


def test_with_neither_layer_the_refusal_names_the_way_forward():
    bare = without("namespaces,landlock")
    assert "sandbox.containment=off" in stitch(*SCORE, "sandbox.target=cpu", launcher=bare, status=2).stderr
    assert "sandbox.containment=off" in stitch("doctor", launcher=bare, status=1).stdout
    assert "correct" in stitch(*SCORE, "sandbox.target=cpu", "sandbox.containment=off", launcher=bare).stdout
