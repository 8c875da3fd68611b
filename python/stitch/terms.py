"""Calls the user's own reward terms.

A JSON line holds a function as FILE.py:NAME, and its arguments or null just to load it. One line answers.
The argument is the id of the process that asks.
"""

import json
import math
import os
import runpy
import subprocess
import sys
import traceback
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

WATCH = """
import os, signal, sys, time
from pathlib import Path
try:
    while all(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z" for pid in sys.argv[1:]):
        time.sleep(0.2)
finally:
    os.killpg(0, signal.SIGKILL)
"""


def end_with(asker: str) -> None:
    """Once the asker or this process ends, so does all that the functions have started.

    That takes another process, since a function in native code lets no thread of this one run.
    """
    os.setpgid(0, 0)
    subprocess.Popen([sys.executable, "-S", "-c", WATCH, asker, str(os.getpid())])


def fault(spec: str, error: BaseException) -> dict[str, str]:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f", line {frame.lineno}" for frame in frames if frame.filename == spec.rpartition(":")[0]]
    return {"error": f"{spec}{''.join(lines[-1:])}: {type(error).__name__}: {error}"}


@cache
def load(spec: str) -> Callable[..., Any]:
    file, _, name = spec.rpartition(":")
    sys.path.insert(0, str(Path(file).parent))
    function: Callable[..., Any] | None = runpy.run_path(file).get(name)
    if not callable(function):
        raise NameError(f"the file defines no function {name}")
    return function


def call(spec: str, arguments: list[Any] | None) -> dict[str, Any]:
    try:
        function = load(spec)
        result = {} if arguments is None else function(*arguments)
        named = result if isinstance(result, Mapping) else {spec.rpartition(":")[2]: result}
        for name, value in named.items():
            if not math.isfinite(value):
                raise ValueError(f"{name} is {value}")
        return {"values": {str(name): float(value) for name, value in named.items()}}
    except Exception as error:
        return fault(spec, error)


def main() -> None:
    # Whatever the functions print, or start, must keep off the channel.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    end_with(sys.argv[1])
    for end in (requests, answers):
        os.register_at_fork(after_in_child=end.close)
    for line in requests:
        print(json.dumps(call(*json.loads(line))), file=answers)


if __name__ == "__main__":
    main()
