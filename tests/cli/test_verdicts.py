"""Small tasks and programs with their right verdicts under strict, on the cpu target."""

import pytest
from harness import ROOT, rows
from serving import serving

# Model-labelled.
CASES = rows(ROOT / "tests/fixtures/verdicts.jsonl")

RELU = (ROOT / "tests/sandbox/tasks/relu.py").read_text()
BAD_TRITON = (
    """
import torch, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def kernel(x):
    a = tl.arange(0, 16)
"""
    + "    a = a + 1\n" * 12
    + """    tl.store(x + a, tl.arange(0, 15))

class ModelNew(torch.nn.Module):
    def forward(self, x):
        triton.compile(triton.compiler.ASTSource(kernel, {"x": "*fp32"}), target=GPUTarget("cuda", 90, 32))
"""
)


@pytest.fixture(scope="module")
def server():
    with serving() as server:
        yield server


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_each_gets_its_verdict(server, case):
    verdict = server.score(reference=case["reference"], program=case["candidate"])
    assert verdict["status"] == case["expected"], verdict["feedback"]


def test_a_triton_kernel_that_does_not_compile_is_told_why(server):
    verdict = server.score(reference=RELU, program=BAD_TRITON)
    assert verdict["status"] == "compile_error", verdict["feedback"]
    assert "must be a power of 2" in verdict["feedback"] and "tl.arange(0, 15)" in verdict["feedback"]
