"""What a forked child does: it carries out the worker's operations, which are the methods of its role."""

import inspect
import os
import re
import sys
import sysconfig
import traceback
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from stitch.runner.channel import Channel, Message

# The import asks whether there is a GPU, only to log a warning. Asking initialises the driver, and
# no process forked after that can use CUDA.
with mock.patch("torch.cuda.is_available", return_value=True):
    from torch.utils import cpp_extension

from stitch.runner.candidate import Candidate
from stitch.runner.compiler import Compiler
from stitch.runner.operations import OPERATIONS
from stitch.runner.probe import Probe
from stitch.runner.profiler import Profiler
from stitch.runner.referee import Referee
from stitch.runner.trace import Tracer

MAX_MESSAGE = 4000  # characters of an exception's text


def warm_up() -> Message:
    """Does once what each child would do on first use, and says where things are installed."""
    with torch.no_grad(), Tracer("cpu"):
        torch.nn.Linear(2, 2)(torch.rand(2, 2)).relu()
    torch.randn(2, device="meta")  # Imports SymPy.
    return {
        "folders": [sys.prefix, sys.base_prefix, str(Path(torch.__file__).parents[1])],
        "cuda_home": cpp_extension.CUDA_HOME or "",
        "versions": f"{sys.version} {torch.__version__} {torch.version.git_version}",
        "torch_headers": cpp_extension.include_paths()[0],
        "python_header": sysconfig.get_path("include", scheme="posix_prefix") + "/Python.h",
        "cpp_standard": max(re.findall(r"cflags = .*'-std=(c\+\+\d+)'", inspect.getsource(cpp_extension))),
        "torch_release": ".".join(torch.__version__.split(".")[:2]),
        "torch_cuda": torch.version.cuda or "",
    }


def triton_message(error: BaseException) -> str:
    """Triton says the cause last, after a dozen lines of source and for each function on the way there."""
    causes: list[Any] = [error]
    while causes[-1].__cause__:
        causes.append(causes[-1].__cause__)
    reason = getattr(causes[-1], "error_message", None) or str(causes[-1])
    places = [cause for cause in causes if getattr(cause, "src", None) and hasattr(cause.node, "lineno")]
    lines = [f"  in: {place.src.splitlines()[place.node.lineno - 1].strip()}" for place in places[:1]]
    return "\n".join([*reason.strip().splitlines()[:5], *lines])


def describe(error: BaseException) -> Message:
    """The exception, with the frames that lie in the task's or the candidate's own files."""
    home = os.environ.get("HOME", "")
    frames = [
        f"{Path(frame.filename).name}:{frame.lineno}: {frame.line}"
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent.is_relative_to(Path(home, "program"))
    ]
    kind, message = type(error).__name__, str(error)
    if type(error).__module__.startswith("triton.") and (
        "Compil" in kind or "Construct" in kind or "PTXAS" in kind
    ):
        kind, message = "TritonCompileError", triton_message(error)
    return {"type": kind, "message": message[:MAX_MESSAGE], "frames": frames[-3:]}


def serve(role: str, worker: Channel) -> None:
    runners = {"reference": Referee, "candidate": Candidate}
    tools = {"compiler": Compiler, "probe": Probe, "profiler": Profiler}
    actor = runners[role](worker) if role in runners else tools[role]()
    while True:
        request, descriptors = worker.receive()
        try:
            if request["operation"] not in OPERATIONS[role]:
                raise LookupError(f"a {role} has no operation {request['operation']}")
            reply = {"result": getattr(actor, request["operation"])(*descriptors, **request["arguments"])}
        except BaseException as error:  # sys.exit in a candidate is one more way to fail.
            traceback.print_exc()
            reply = {"error": describe(error)}
        for descriptor in descriptors:
            os.close(descriptor)
        worker.send(reply)
