import importlib.util
import os
import pickle
import shutil
import socket
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from harness import ROOT
from serving import REFERENCE, no_kernel, program, reply, serving, wait_until
from stitch_client import Client, NullRewardError, StitchError, TrlReward
from stitch_client.verl import compute_score

SOURCE = ROOT / "python/client"
RULES = (ROOT / "data/prompts/rules-strict.md").read_text().replace("{{precision}}", "fp32")
RIGHT = reply(program("fast"))
BROKEN_TASK = "1 / 0\n"


@pytest.fixture(scope="module")
def server():
    limits = ["sandbox.jobs=2", "serve.queue=0", "serve.max_body_mb=1"]
    with serving("reward.speedup=none", "reward.lambda=0", *limits, token="sesame") as server:
        yield server


@pytest.fixture
def client(server, monkeypatch):
    monkeypatch.setenv("STITCH_WORKER_TOKEN", server.token)
    return Client(server.url)


@pytest.fixture
def deaf_url():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{deaf.getsockname()[1]}"


def test_trl_gets_a_reward_for_text_and_for_chat_messages(client):
    reward = pickle.loads(pickle.dumps(TrlReward(client)))
    completions = [
        RIGHT,
        [{"role": "assistant", "content": "Wait."}, {"role": "assistant", "content": RIGHT}],
        [{"role": "assistant", "content": [{"type": "text", "text": RIGHT}]}],
        [{"role": "user", "content": RIGHT}, {"role": "assistant", "content": None}],
        "No code, and half a character: \ud83d",
    ]
    given = {"prompts": [""] * 5, "completion_ids": [[]] * 5, "trainer_state": None}
    given |= {"log_extra": print, "log_metric": print}
    assert reward(completions=completions, reference=[REFERENCE] * 5, **given) == [1.3, 1.3, 1.3, 0, 0]
    assert reward.__name__ == "stitch"
    with pytest.raises(ValueError, match="no column 'reference'"):
        reward(completions=completions, **given)


def test_a_null_reward_follows_the_rule_that_was_chosen(client):
    batch = {"completions": [RIGHT, RIGHT], "reference": [REFERENCE, BROKEN_TASK]}
    with pytest.raises(NullRewardError, match="bad_task"):
        TrlReward(client)(**batch)
    assert TrlReward(client, on_null=None)(**batch) == [1.3, None]
    assert TrlReward(client, on_null=-1)(**batch) == [1.3, -1]
    with pytest.raises(ValueError, match="on_null"):
        TrlReward(client, on_null="skip")


@pytest.mark.filterwarnings("error")
def test_verl_gets_the_same_numeric_fields_for_every_reply(client, server):
    row = {"data_source": "s", "ground_truth": REFERENCE, "extra_info": {}}
    router = {"reward_router_address": "", "reward_model_tokenizer": None}
    score = pickle.loads(pickle.dumps(partial(compute_score, **row, **router, url=[server.url], retries=1)))
    assert score(solution_str=RIGHT) == {"score": 1.3, "acc": 1, "unscored": 0}
    assert score(solution_str="Nothing.") == {"score": 0, "acc": 0, "unscored": 0}
    broken = partial(score, solution_str=RIGHT, ground_truth=BROKEN_TASK)
    assert broken(on_null=-1) == {"score": -1, "acc": 0, "unscored": 1}
    with pytest.raises(ValueError, match="tensor"):
        broken(on_null=None)
    with pytest.raises(NullRewardError) as raised:
        broken()
    # Ray carries the exception to another process.
    assert pickle.loads(pickle.dumps(raised.value)).verdict["status"] == "bad_task"
    with pytest.warns(UserWarning, match=r"ignores the arguments \['on_nul'\]"):
        score(solution_str="Nothing.", on_nul=0)


@pytest.mark.filterwarnings("error")
def test_verl_can_load_the_file_by_path_and_score_a_batch(client, server):
    spec = importlib.util.spec_from_file_location("custom", SOURCE / "stitch_client/verl.py")
    verl = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(verl)
    batch = {"solution_strs": [RIGHT, RIGHT], "ground_truths": [BROKEN_TASK, REFERENCE]}
    batch |= {"data_sources": ["s", "s"], "extra_infos": [{}, {}]}
    assert verl.compute_score_batch(**batch, url=server.url, on_null=0) == [
        {"score": 0, "acc": 0, "unscored": 1},
        {"score": 1.3, "acc": 1, "unscored": 0},
    ]


def test_a_batch_outlasts_a_full_queue_and_a_dead_server_and_sends_twins_once(server, deaf_url):
    replies = [reply(no_kernel(n)) for n in range(3)] + [RIGHT, "Nothing.", RIGHT]
    scored, refused = server.metric("verdicts_total"), server.metric('requests_total{code="429"')
    client = Client([deaf_url, server.url], token=server.token, retries=0)
    with ThreadPoolExecutor() as pool, server.held():
        batch = pool.submit(client.score_batch, replies, [REFERENCE] * len(replies))
        wait_until(lambda: server.metric('requests_total{code="429"') > refused)
    verdicts = batch.result()
    assert [verdict["status"] for verdict in verdicts] == ["no_kernel"] * 3 + [
        "correct",
        "no_code",
        "correct",
    ]
    assert server.metric("verdicts_total") == scored + 5


def test_a_request_without_an_answer_is_retried_and_then_has_no_reward(client, deaf_url, monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    verdict = Client(deaf_url, retries=3).score(RIGHT, REFERENCE)
    assert (verdict["status"], verdict["reward"], waits) == ("infra_error", None, [0.5, 1, 2])
    assert deaf_url in verdict["feedback"] and verdict.keys() == client.score("", REFERENCE).keys()
    assert "larger than" in client.score("x" * 2**20, REFERENCE)["feedback"]


def test_faults_of_the_caller_are_raised(client, server):
    with pytest.raises(StitchError, match="STITCH_WORKER_TOKEN"):
        Client(server.url, token="guess").score(RIGHT, REFERENCE)
    with pytest.raises(ValueError, match="expected a URL"):
        Client("node1:8470")
    with pytest.raises(ValueError, match="2 replies but 1 references"):
        client.score_batch([RIGHT, RIGHT], [REFERENCE])
    with pytest.raises(TypeError, match="a reference is"):
        client.score(RIGHT, None)


def rules_by_the_client_in(folder, server):
    """-S hides every installed package."""
    script = f"import stitch_client.verl; print(stitch_client.Client({server.url!r}).rules())"
    variables = {**os.environ, "STITCH_WORKER_TOKEN": server.token}
    command = [sys.executable, "-B", "-E", "-S", "-c", script]
    return subprocess.check_output(command, env=variables, cwd=folder, text=True)


def test_it_fetches_the_rules_with_only_the_standard_library(server):
    assert rules_by_the_client_in(SOURCE, server) == RULES


def test_pip_installs_it(server, tmp_path):
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    wheels, target = tmp_path / "wheels", tmp_path / "site"
    needs = tomllib.loads((SOURCE / "pyproject.toml").read_text())["build-system"]["requires"]
    download = [*pip, "download", "--retries=1", "--timeout=10", "--dest", wheels, *needs]
    if (result := subprocess.run(download, capture_output=True, text=True)).returncode != 0:
        pytest.skip(f"pip cannot download {needs}: {result.stderr.strip()[-200:]}")
    source = shutil.copytree(SOURCE, tmp_path / "source")
    before = set(source.rglob("*"))
    install = [*pip, "install", "--no-index", "--find-links", wheels, "--target", target, source]
    subprocess.run(install, check=True)
    assert set(source.rglob("*")) == before  # An installed Stitch's copy belongs to root.
    assert (target / "stitch_client/py.typed").exists()
    assert rules_by_the_client_in(target, server) == RULES
