"""The compiler process: runs the worker's commands on a copy of a build's files."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from stitch.runner.channel import Message

MAX_LOG = 1 << 18  # bytes of a command's output


class Compiler:
    def __init__(self) -> None:
        self._prefix = ["nice", "-n", "10"]  # Others wait for the process that holds a GPU.

    def write(self, directory: str, files: dict[str, str]) -> None:
        Path(directory).mkdir(parents=True, exist_ok=True)
        os.chdir(directory)
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")

    def give_way(self) -> None:
        """Later commands get only the processor time that nothing else wants."""
        self._prefix = ["nice", "-n", "19"]

    def offer_header(self, precompiled: str) -> str:
        """A folder in which GCC finds `precompiled` for torch/extension.h, and otherwise goes on looking."""
        folder = Path(tempfile.mkdtemp(prefix="."))
        (folder / "torch").mkdir()
        (folder / "torch/extension.h").write_text("#include_next <torch/extension.h>\n")
        (folder / "torch/extension.h.gch").symlink_to(precompiled)
        return str(folder)

    def run(self, commands: list[str]) -> list[Message]:
        """Runs shell commands side by side, as Ninja would."""
        with ExitStack() as stack:
            logs = [stack.enter_context(tempfile.TemporaryFile()) for _ in commands]
            processes = [
                subprocess.Popen([*self._prefix, "/bin/sh", "-c", command], stdout=log, stderr=log)
                for command, log in zip(commands, logs, strict=True)
            ]
            return [
                {"status": process.wait(), "log": os.pread(log.fileno(), MAX_LOG, 0).decode(errors="replace")}
                for process, log in zip(processes, logs, strict=True)
            ]

    def become(self, command: list[str]) -> None:
        """Replaces this process with a program, which keeps its descriptors and gives the reply."""
        for name in os.listdir("/proc/self/fd"):
            with suppress(OSError):  # The listing's own is closed by now.
                os.set_inheritable(int(name), True)
        os.execv(command[0], command)

    def store(self, file: int, name: str) -> None:
        with open(name, "rb") as built, open(file, "wb", closefd=False) as copy:
            shutil.copyfileobj(built, copy)
