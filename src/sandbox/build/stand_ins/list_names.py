"""Lists the names in PyTorch's real headers, so that the builder can tell what the stand-ins lack.

The first line is PyTorch's version and commit. Then come `<header bit` for each header with a stand-in, and
`name anywhere global macro`, where each number is a set of those bits: the headers that mention the name at
all, those that mention it outside any namespace, and those that define it as a macro while their stand-in
does not. The bits are those of the C++ compiler; shifted left by CUDA_SHIFT, they are those of nvcc.
"""

import argparse
import os
import re
import runpy
import subprocess
import sysconfig
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# Each of these stands for itself and for the headers that declare a part of it.
GROUPS = {
    "torch/types.h": [],
    "torch/extension.h": ["torch/torch.h", "pybind11/pybind11.h", "pybind11/stl.h"],
    "ATen/cuda/CUDAContext.h": ["ATen/cuda/Exceptions.h"],
    "c10/cuda/CUDAGuard.h": [],
    "ATen/cuda/EmptyTensor.h": [],
    "c10/cuda/CUDAStream.h": ["c10/cuda/CUDAException.h"],
}
CUDA_SHIFT = 16
MACRO = re.compile(r"^#define (\w+)", re.MULTILINE)
DIRECTIVE = re.compile(r"^#.*", re.MULTILINE)
LITERAL = re.compile(r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'""")
NAME = re.compile(r"\b[A-Za-z_]\w*")
USING = re.compile(r"\busing\b[^;]*")
QUALIFIED = re.compile(r"(?<=[\w>])::\s*[A-Za-z_]\w*")
BRACE = re.compile(r"[{}]")
NAMESPACE = re.compile(r"(?<!inline )\bnamespace\s+\w[\w:]*\s*(?:__attribute__\s*\(\(.*\)\)\s*)?$")


def outside_namespaces(code: str) -> str:
    parts = []
    depth = start = 0  # The depth counts from the outermost named namespace.
    for brace in BRACE.finditer(code):
        if depth > 0:
            depth += 1 if brace[0] == "{" else -1
            start = brace.end()
        elif brace[0] == "{" and NAMESPACE.search(code[max(start, brace.start() - 200) : brace.start()]):
            parts.append(code[start : brace.start()])
            depth = 1
    return " ".join([*parts, code[start:]])


def preprocess(command: list[str], header: str) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as source:
        source.write(f"#include <torch/types.h>\n#include <{header}>\n")
        source.flush()
        flags = ["-E", "-DTORCH_API_INCLUDE_EXTENSION_H", source.name]
        return subprocess.run(command + flags, check=True, stdout=subprocess.PIPE, text=True).stdout


def columns_of(real: list[str], thin: list[str], header: str) -> list[set[str]]:
    """The names that a header mentions anywhere, mentions globally, and alone defines as macros."""
    text = preprocess(real, header)
    macros = set(MACRO.findall(text))
    code = LITERAL.sub(" ", DIRECTIVE.sub("", text))
    outside = outside_namespaces(code)
    # A qualified name declares nothing there, unless it follows `using`.
    declaring = " ".join([QUALIFIED.sub(" ", outside), *USING.findall(outside)])
    return [
        macros.union(NAME.findall(code)),
        macros.union(NAME.findall(declaring)),
        macros.difference(MACRO.findall(preprocess(thin, header))),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("torch", "stand-ins", "cuda", "cxx", "nvcc", "output"):
        parser.add_argument(f"--{option}", type=Path, required=True)
    options = parser.parse_args()

    files = sorted(options.stand_ins.rglob("*.h"))
    features = {name for file in files for name in re.findall(r"STITCH_WITH_\w+", file.read_text())}
    python = sysconfig.get_path("include", scheme="posix_prefix")
    real = [f"-I{options.torch}", f"-I{options.torch}/torch/csrc/api/include", f"-I{python}"]
    thin = [f"-I{options.stand_ins}", *(f"-D{name}" for name in features)]
    builder = (options.torch.parent / "utils/cpp_extension.py").read_text()
    standard = max(re.findall(r"cflags = .*'(-std=c\+\+\d+)'", builder))
    compilers = {
        0: [str(options.cxx), standard, "-dD", f"-I{options.cuda}"],
        CUDA_SHIFT: [str(options.nvcc), standard, "-x", "cu", "-Xcompiler", "-dD"],
    }

    names: defaultdict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    bits = {name: 1 << i for i, (header, parts) in enumerate(GROUPS.items()) for name in (header, *parts)}
    with ProcessPoolExecutor(min(len(os.sched_getaffinity(0)), len(GROUPS) * len(compilers))) as pool:
        scans = [
            (bits[header] << shift, pool.submit(columns_of, compiler + real, compiler + thin, header))
            for header in GROUPS
            for shift, compiler in compilers.items()
        ]
    for bit, scan in scans:
        for column, found in enumerate(scan.result()):
            for name in found:
                names[name][column] |= bit

    headers = [str(file.relative_to(options.stand_ins)) for file in files]
    torch = runpy.run_path(str(options.torch.parent / "version.py"))
    lines = [f"{torch['__version__']} {torch['git_version']}"]
    lines += [f"<{header} {bits.get(header, 1)}" for header in headers if not header.startswith("stand_in/")]
    lines += [" ".join([name, *map(str, sets)]) for name, sets in sorted(names.items())]
    options.output.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
