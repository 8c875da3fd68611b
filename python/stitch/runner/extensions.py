"""Hands a candidate's builds to the worker.

PyTorch's own `load` and `load_inline` still write the sources and the binding, choose the flags, number
reused names and import the result. Only their last steps, which write and run a Ninja file, are replaced.
"""

import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch.utils import cpp_extension

from stitch.runner.channel import Channel, Message

NOT_SOURCES = {".py", ".pyc", ".so", ".o", ".a"}


def is_private(path: Path) -> bool:
    """Whether the candidate may have written it. The compiler sees all else at the same path."""
    home = Path.home()
    return path.is_relative_to(home) and path.exists() and path.stat().st_dev == home.stat().st_dev


def includable_files(folder: Path) -> Iterator[Path]:
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name == "lock" or not is_private(entry):
            continue
        if entry.is_dir() and not entry.is_symlink():
            yield from includable_files(entry)
        elif entry.is_file() and entry.suffix not in NOT_SOURCES:
            yield entry


def portable_request(directory: Path, ninja: Message) -> Message:
    """The build, with the text of its files, in paths that are the same for every candidate."""
    sources = [Path(os.path.abspath(source)) for source in ninja["sources"]]
    folders = [Path.home() / "program", *(source.parent for source in sources)]

    def relative(path: Path) -> str:
        return os.path.relpath(path, directory) if is_private(path) else str(path)

    def portable(flags: list[str] | None) -> list[str]:
        result = []
        for flag in flags or []:
            folder = Path(flag.removeprefix("-I").strip("'"))
            if flag.startswith("-I") and is_private(folder):
                folders.append(folder)
                flag = "-I" + shlex.quote(relative(folder))
            elif flag == "-L" + cpp_extension.TORCH_LIB_PATH:  # PyTorch leaves a space in it unquoted.
                flag = "-L" + shlex.quote(cpp_extension.TORCH_LIB_PATH)
            result.append(flag.strip())
        return result

    flags = {name: portable(ninja[name]) for name in ("cflags", "cuda_cflags", "ldflags")}
    files = {file for folder in folders if is_private(folder) for file in includable_files(folder)}
    files.update(filter(is_private, sources))
    return flags | {
        "directory": str(directory.relative_to(Path.home())),
        "files": {relative(file): file.read_text("utf-8", "replace") for file in sorted(files)},
        "units": [
            {"source": relative(source), "object": name, "cuda": name.endswith(".cuda.o")}
            for source, name in zip(sources, ninja["objects"], strict=True)
        ],
        "library": ninja["library_target"],
    }


class Extensions:
    def __init__(self, worker: Channel) -> None:
        self.libraries: set[str] = set()
        self._worker = worker
        self._planned: dict[Path, Message] = {}
        vars(cpp_extension).update(
            verify_ninja_availability=lambda: None,
            get_compiler_abi_compatibility_and_version=lambda compiler: None,
            remove_extension_h_precompiler_headers=lambda: None,
            _check_and_build_extension_h_precompiler_headers=lambda *flags: None,
            _write_ninja_file=self._plan,
            _run_ninja_build=self._build,
        )

    def _plan(self, path: str, **ninja: Any) -> None:
        self._planned[Path(path).parent.resolve()] = ninja

    def _build(self, build_directory: str, verbose: bool, error_prefix: str) -> None:
        directory = Path(build_directory).resolve()
        request = portable_request(directory, self._planned.pop(directory))
        reply, descriptors = self._worker.ask({"need": "build", "request": request})
        if not descriptors:
            raise RuntimeError(f"{error_prefix}: {reply['errors']}")
        library = directory / request["library"]
        library.unlink(missing_ok=True)  # An earlier one may be mapped.
        with open(descriptors[0], "rb") as built, library.open("wb") as copy:
            built.seek(0)
            shutil.copyfileobj(built, copy)
        self.libraries.add(str(library))
