"""The manual and --help name only commands, flags, keys and pages that exist."""

import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile

import pytest
from harness import ROOT, STITCH, stitch

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
SCRIPTS = [text for page in PAGES for kind, text in FENCED.findall(page.read_text()) if kind == "sh"]
WRITTEN_FILE = re.compile(r"^cat > (\S+) <<END\n(.*?)^END$", re.DOTALL | re.MULTILINE)
RUNS = ("quickstart", "mine", "collected", "qwen3-32b")


def calls_in(script):
    """The arguments of each call of stitch."""
    script = script.replace("\\\n", " ")
    for name, words in re.findall(r"^(\w+)=\((.*)\)$", script, re.MULTILINE):
        script = script.replace(f'"${{{name}[@]}}"', words)
    for name, first in re.findall(r"for (\w+) in (\w+)", script):
        script = script.replace(f"${name}", first)
    for line in script.splitlines():
        if call := re.search(r"(?:^|\s)stitch ([a-z].*)", line):
            yield list(takewhile(lambda word: word not in (">", "&"), shlex.split(call[1], comments=True)))


def help_examples(*command):
    text, _, examples = stitch(*command, "--help").stdout.partition("Example:")
    names = re.findall(r"^  (\w+) ", text.partition("Subcommands:")[2], re.MULTILINE)
    if command:
        (example,) = calls_in(examples)
        assert tuple(example[: len(command)]) == command
        yield example
    for name in names:
        yield from help_examples(*command, name)


@pytest.fixture
def assert_accepted(tmp_path):
    """Tries calls in a folder that is like a checkout with the manual's runs and files."""
    for name in ("configs", "data"):
        (tmp_path / name).symlink_to(ROOT / name)
    files = {name: text for script in SCRIPTS for name, text in WRITTEN_FILE.findall(script)}
    for name in ("my.yaml", "run.yaml", *(f"runs/{run}/config.yaml" for run in RUNS)):
        files[name] = "run.seed: 1\n"
    files |= {f"runs/{run}/checkpoints/step-00000001/complete.json": '{"steps": 1}' for run in RUNS}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)

    def check_one(call):
        if call[0] == "sweep":  # Its dry run reads the warm start.
            assert (tmp_path / call[1]).is_file()
            return
        result = subprocess.run([STITCH, *call, "--dry-run"], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, (call, result.stderr)

    def check(calls):
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(check_one, set(map(tuple, calls))))

    return check


def test_the_manuals_commands_are_accepted(assert_accepted):
    calls = [call for script in SCRIPTS for call in calls_in(script)]
    assert len(calls) > 40
    assert_accepted(calls)


@pytest.mark.long
def test_each_command_has_an_example_that_is_accepted(assert_accepted):
    examples = list(help_examples())
    assert len(examples) > 15
    assert_accepted(examples)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_their_files_and_headings():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^#)]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors_of(target)), (page.name, path, anchor)


def test_the_names_of_verl_and_trl_are_answered_with_the_tables_keys():
    page = (ROOT / "docs/from-verl-and-trl.md").read_text()
    rows = [re.findall(r"`(.*?)`", "".join(line.split("|")[1:4])) for line in page.splitlines()]
    pairs = {(theirs, row[-1]) for row in rows for theirs in row[:-1]}

    assert len(pairs) > 50

    for theirs, ours in pairs:
        result = subprocess.run([STITCH, "train", f"{theirs}=1", "--dry-run"], capture_output=True, text=True)
        assert result.returncode == 2 and f"did you mean {ours}?" in result.stderr, (theirs, result.stderr)


def test_the_reference_page_is_current():
    page = (ROOT / "docs/keys.md").read_text()
    assert page == stitch("--keys").stdout, "run: build/stitch --keys > docs/keys.md"
