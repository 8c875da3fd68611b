import fcntl
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT
from scripted import scripted, wrong
from serving import serving


def pytest_collection_modifyitems(items):
    """The quickstart begins at once, and the files that wait for it come last."""
    waits = {item.path: 0 for item in items}
    for item in items:
        waits[item.path] = max(waits[item.path], len({"warm_start", "quickstart"} & {*item.fixturenames}))
    items.sort(key=lambda item: -1 if item.path.name == "test_quickstart.py" else waits[item.path])


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """A folder for all of pytest's processes."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def private_build_cache(shared):
    os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(shared / "cache")


def run_quickstart_once(shared, last_file, *options):
    """STITCH_QUICKSTART names a run folder that outlasts the tests."""
    run = Path(os.environ.get("STITCH_QUICKSTART", shared / "quickstart")).resolve()
    with open(shared / f"{Path(last_file).name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not Path(f"{run}{last_file}").exists():
            subprocess.run([ROOT / "scripts/quickstart", "--dir", run, *options], check=True)
    return run


@pytest.fixture(scope="session")
def warm_start(shared):
    """The run folder of the quickstart's warm start."""
    return Path(f"{run_quickstart_once(shared, '-warm-start/final', '--warm-start')}-warm-start")


@pytest.fixture(scope="session")
def quickstart(shared, warm_start):
    """The run folder of a whole quickstart."""
    return run_quickstart_once(shared, "/after.json")


@pytest.fixture(scope="session")
def tiny(warm_start):
    """Arguments that train the quickstart's warm start, with rewards that do not depend on timing."""
    return [
        *(
            "-c",
            "configs/quickstart.yaml",
            f"model.path={warm_start}/final",
            f"data.feedback={warm_start}/feedback.jsonl",
        ),
        *("reward.speedup=none", "reward.lambda=0", "train.prompts=3", "rollout.replies=5"),
        *("train.schedule=constant", "train.decay_steps=0", "train.decay_to=0"),
    ]


@pytest.fixture(scope="session")
def shared_worker():
    """The setting of a real worker, for tests in which its start and end play no part."""
    with serving() as server:
        yield f"reward.workers={server.url}"


@pytest.fixture
def model_copy(warm_start, tmp_path):
    return shutil.copytree(warm_start / "final", tmp_path / "model")


@pytest.fixture
def stored(tmp_path):
    """A folder with the first release's run, and its model, tasks and templates."""
    return shutil.copytree(ROOT / "tests/fixtures/version-1", tmp_path / "stored", symlinks=True)


@pytest.fixture(scope="session")
def no_worker():
    """The setting of a worker that calls every program wrong, at once."""
    with scripted(wrong) as url:
        yield f"reward.workers={url}"


@pytest.fixture
def small_run(stored, no_worker):
    """Arguments for a new run of the stored model, in the folder `new` beside it."""
    paths = {"model.path": "model", "data.tasks": "tasks", "data.prompts": "prompts", "run.dir": "new"}
    settings = [f"{key}={stored / name}" for key, name in paths.items()]
    return ["-c", stored / "run/config.yaml", *settings, no_worker, "eval.every=0", "run.timeout_s=600"]
