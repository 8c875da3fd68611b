"""What the benchmarks of the sandbox share: the prompts' example, and a run of `stitch score`."""

import json
import subprocess
from pathlib import Path
from typing import Any


def example(name: str) -> str:
    return Path(f"data/prompts/example_{name}.py").read_text()


def example_task(input_rows: int) -> str:
    return example("task").replace("randn(1024,", f"randn({input_rows},")


def score(
    rows: list[dict[str, str]], target: str, folder: Path, arguments: list[str]
) -> list[dict[str, Any]]:
    """The verdicts of `rows`, with the build cache in `folder` and no rechecks."""
    source, output = folder / "in.jsonl", folder / "out.jsonl"
    source.write_text("".join(json.dumps(row) + "\n" for row in rows))
    output.unlink(missing_ok=True)
    settings = [f"sandbox.target={target}", f"sandbox.cache_dir={folder}", "sandbox.recheck_share=0"]
    command = ["build/stitch", "score", "--input", str(source), "--output", str(output)]
    subprocess.run([*command, *settings, *arguments], check=True, stdout=subprocess.DEVNULL)
    return [json.loads(line) for line in output.read_text().splitlines()]
