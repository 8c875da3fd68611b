"""What a program is told, on the cpu target."""

import pytest
from harness import ROOT
from serving import serving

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


def test_a_very_slow_program_is_told_how_slow(server):
    names = {"model_new.py": "slow.py", "native.py": "native.py"}
    files = {name: (ROOT / "tests/sandbox/candidates" / file).read_text() for name, file in names.items()}
    feedback = server.score(reference=RELU, program=files)["feedback"]
    assert "times as long as the reference" in feedback and "0.00x" not in feedback and " 0%" not in feedback


def test_a_triton_kernel_that_does_not_compile_is_told_why(server):
    verdict = server.score(reference=RELU, program=BAD_TRITON)
    assert verdict["status"] == "compile_error", verdict["feedback"]
    assert "must be a power of 2" in verdict["feedback"] and "tl.arange(0, 15)" in verdict["feedback"]
