import ast
import collections
import functools
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import PUBLIC_DATA, ROOT, STITCH, refusal, rows, stitch

CATALOGUE = """\
layouts:
  rows: {dimensions: [B, C]}
sizes:
  small:
    inputs:
      rows: {B: [8, 16], C: [32, 48]}
plans:
  chain: {level: 2, inputs: [rows], steps: product activation}
operators:
  linear:
    kind: product
    takes: [rows]
    numbers: {out: [C / 5, 2 * C]}
    shape: {C: out}
    init: self.{name} = nn.Linear({C}, {out})
    forward: x = self.{name}(x)
  silu:
    kind: activation
    takes: [rows]
    forward: x = F.silu(x)
"""

# A linear layer and SiLU, as someone else would write them.
SWISH = """\
import torch


class Model(torch.nn.Module):
    def __init__(self, n):
        super().__init__()
        self.w = torch.nn.Parameter(torch.randn(n, n))

    def forward(self, a):
        b = a @ self.w  # No tanh(b).
        return 2 * b * b.sigmoid()


def get_inputs():
    return [torch.randn(4, 4).abs()]


def get_init_inputs():
    return [4]
"""


def activation(name, forward, more=""):
    return f"  {name}:\n    kind: activation\n    takes: [rows]\n    forward: {forward}\n{more}"


def command(out, count, *more, catalogue=None):
    if catalogue is not None:
        path = out.parent / "catalogue.yaml"
        path.write_text(catalogue)
        more = ("--catalogue", path, *more)
    return ["tasks", "synth", "--count", str(count), "--out", out, "sandbox.target=cpu", *more]


def synth(*arguments, **options):
    return json.loads(stitch(*command(*arguments, **options)).stdout)


def sources(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in sorted(folder.rglob("*.py"))}


def findings(folder):
    return rows(folder / "synthesis.jsonl")[1:]


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    out = tmp_path_factory.mktemp("synth") / "tasks"
    return out, synth(out, 4)


@pytest.fixture
def folder(made, tmp_path):
    return shutil.copytree(made[0], tmp_path / "tasks")


NO_WORKER = "reward.workers=[none]"  # Any audit would be refused.


def test_it_writes_audited_tasks_that_load(made, tmp_path):
    out, summary = made
    assert (summary["version"], summary["tasks"], summary["new"]) == (1, 4, 4)
    assert summary["levels"] == collections.Counter(name.split("/")[0] for name in sources(out))
    assert {row["task"] + ".py" for row in findings(out) if row["finding"] == "sound"} == set(sources(out))
    loaded = stitch(*command(tmp_path / "more", 1, f"data.tasks={out}", NO_WORKER), status=2)
    assert "4 for training" in loaded.stderr


@pytest.mark.long
def test_a_crashed_run_goes_on_to_the_same_tasks(made, folder):
    journal = folder / "synthesis.jsonl"
    journal.write_bytes(journal.read_bytes()[:-20])
    for name in sources(folder):
        (folder / name).unlink()
    assert synth(folder, 4)["new"] == 1
    assert sources(folder) == sources(made[0]) and findings(folder) == findings(made[0])


def test_a_repeated_command_audits_nothing_and_keeps_edits(folder):
    edited = folder / next(iter(sources(folder)))
    edited.write_text("mine")
    summary = synth(folder, 2, NO_WORKER)
    assert (summary["tasks"], summary["new"], summary["edited"]) == (4, 0, 1)
    assert edited.read_text() == "mine"


def test_files_of_the_users_are_not_overwritten(folder):
    name = next(iter(sources(folder)))
    (folder / name).write_text("mine")
    (folder / "synthesis.jsonl").write_text("mine")
    assert "is no journal" in refusal(*command(folder, 4))
    assert (folder / "synthesis.jsonl").read_text() == "mine"
    (folder / "synthesis.jsonl").unlink()
    assert f"{name} is in the way" in refusal(*command(folder, 4))
    assert (folder / name).read_text() == "mine"


@pytest.mark.parametrize(
    "change, message",
    [
        (["run.seed=1"], "another run.seed (0, now 1)"),
        (["data.held_out=data/tasks/level1/swiglu.py"], "another set of held-out tasks"),
        (["--size", "huge"], "expected one of large, small"),
    ],
)
def test_a_folder_keeps_to_one_recipe(folder, change, message):
    assert message in refusal(*command(folder, 5, *change))


def test_rejected_and_held_out_tasks_are_replaced_until_the_catalogue_is_exhausted(tmp_path):
    (tmp_path / "swish.py").write_text(SWISH)
    catalogue = (
        CATALOGUE
        + activation("tanh", "x = x.tanh()")
        + activation("noise", "x = x + torch.rand_like(x)")
        + activation("pointless", "x = x.exp()", "    not_after: [product]\n")
    )
    out, held_out = tmp_path / "tasks", f"data.held_out={tmp_path}/swish.py"
    message = refusal(*command(out, 2, held_out, catalogue=catalogue))
    assert "exhausted after 1 of 2 tasks (rejected by the audit: 1; like held-out tasks: 1)" in message
    assert [name.split("_", 1)[1] for name in sources(out)] == ["linear_tanh.py"]
    assert synth(out, 1, held_out, catalogue=catalogue)["rejected"] == {"random": 1}


def test_a_mistake_in_a_catalogue_stops_it_before_any_work(tmp_path):
    out = tmp_path / "tasks"
    message = refusal(*command(out, 1, catalogue=CATALOGUE.replace("forward: x = F", "froward: x = F")))
    assert "catalogue.yaml:20: unknown key operators.silu.froward" in message and not out.exists()


@pytest.mark.long
def test_a_catalogue_of_broken_operators_stops_early(tmp_path):
    catalogue = CATALOGUE.replace("self.{name}(x)", "missing(x)")
    catalogue += "".join(activation(f"power{n}", f"x = x**{n}") for n in range(2, 40))
    result = stitch(*command(tmp_path / "tasks", 30, catalogue=catalogue), status=2)
    assert "20 tasks in a row failed" in result.stderr and "'missing' is not defined" in result.stderr


@pytest.mark.long
def test_a_dead_worker_ends_the_command_and_no_task_is_blamed(tmp_path):
    out = tmp_path / "tasks"
    arguments = [STITCH, *command(out, 8, "reward.worker_timeout_s=2")]
    with subprocess.Popen(arguments, cwd=ROOT, stderr=subprocess.PIPE, text=True) as job:
        while job.poll() is None and not sources(out):
            time.sleep(0.05)
        os.kill(int(Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text()), signal.SIGKILL)
        assert "cannot audit" in job.communicate(timeout=120)[1] and job.returncode == 1
    summary = synth(out, 8)
    assert summary["tasks"] == 8 and summary["new"] < 8 and summary["rejected"] == {}


def load(tree):
    import torch

    module = {}
    exec(compile(tree, "task", "exec"), module)
    torch.manual_seed(0)
    return module["Model"](), module["get_inputs"]


def ailments(source):
    """What the audit lets through, but would make a task a poor one."""
    import torch

    def is_near(a, b):
        return a.shape == b.shape and bool((a - b).norm() < 0.01 * (b - b.mean()).norm())

    tree = ast.parse(source)
    model, get_inputs = load(tree)
    inputs = get_inputs()
    output = model(*inputs)
    shapes = re.findall(r"  # (\[.*\])$", source, re.MULTILINE)
    if list(output.shape) != (json.loads(shapes[-1]) if shapes else list(inputs[0].shape)):
        yield "its shape is not the tracked one"
    if not 1e-4 < output.std() < 1e3:
        yield "its output is tiny, huge or not finite"
    if torch.mode(output.flatten()).values.eq(output).float().mean() > 0.9:
        yield "most of its output is one value"
    for index, other in enumerate(get_inputs()):
        if is_near(model(*inputs[:index], other, *inputs[index + 1 :]), output):
            yield f"input {index} hardly matters"
    forward = next(node for node in tree.body if getattr(node, "name", "") == "Model").body[-1]
    lines = forward.body
    for line in lines[:-1]:
        forward.body = [other for other in lines if other is not line]
        try:
            without = load(tree)[0](*inputs)
        except (NameError, RuntimeError, ValueError, IndexError):
            continue
        if is_near(without, output):
            yield f"{ast.unparse(line)} hardly matters"


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_thousand_tasks_pass_the_audit(tmp_path, request):
    """STITCH_SYNTHESIS names a folder to go on from."""
    import torch

    out = Path(os.environ.get("STITCH_SYNTHESIS", tmp_path / "tasks"))
    public = PUBLIC_DATA / "kernelbench_tasks.jsonl"
    sets = [f"data.tasks=[data/tasks, {public}]"] if public.exists() else []
    summary = json.loads(subprocess.check_output([STITCH, *command(out, 1000, *sets)], cwd=ROOT))
    tasks = sources(out)
    assert summary["tasks"] == len(tasks) == 1000 and sum(summary["rejected"].values()) < 50
    assert {row["task"] + ".py" for row in findings(out) if row["finding"] == "sound"} == set(tasks)
    assert len({re.sub(r"\b[\d.]+\b", "", source) for source in tasks.values()}) == 1000
    request.addfinalizer(functools.partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)  # Threads that wait for each other crawl on a busy machine.
    with torch.no_grad():
        poor = {name: found for name, source in tasks.items() if (found := list(ailments(source)))}
    print(json.dumps(poor, indent=1))
    assert len(poor) <= 10
