import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import ROOT
from scripted import scripted, wrong


@pytest.fixture(scope="session", autouse=True)
def private_build_cache(tmp_path_factory):
    os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def quickstart(tmp_path_factory):
    """The run folder of a whole quickstart. STITCH_QUICKSTART names one that is there already."""
    if "STITCH_QUICKSTART" in os.environ:
        return Path(os.environ["STITCH_QUICKSTART"]).resolve()
    run = tmp_path_factory.mktemp("quickstart") / "run"
    subprocess.run([ROOT / "scripts/quickstart", "--dir", run], check=True)
    return run


@pytest.fixture(scope="session")
def tiny(quickstart):
    """Arguments that train the quickstart's warm start, with rewards that do not depend on timing."""
    warm = f"{quickstart}-warm-start"
    return [
        *(
            "-c",
            "configs/quickstart.yaml",
            f"model.path={warm}/final",
            f"data.feedback={warm}/feedback.jsonl",
        ),
        *("reward.speedup=none", "reward.lambda=0", "train.prompts=3", "rollout.replies=5"),
    ]


@pytest.fixture
def model_copy(quickstart, tmp_path):
    return shutil.copytree(quickstart / "final", tmp_path / "model")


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
