import importlib.util
import os
import pickle
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT
from serving import REFERENCE, no_kernel, program, reply, serving, wait_until
from stitch_client import Client, NullRewardError, StitchError, TrlReward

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


def test_verl_loads_the_file_by_path_and_gets_numbers(client, server):
    spec = importlib.util.spec_from_file_location("custom", ROOT / "python/client/stitch_client/verl.py")
    verl = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(verl)
    one = {"data_source": "s", "solution_str": RIGHT, "ground_truth": REFERENCE, "extra_info": None}
    assert verl.compute_score(**one, url=server.url) == {"score": 1.3, "correct": 1, "unscored": 0}
    batch = {
        "data_sources": ["s"],
        "solution_strs": [RIGHT],
        "ground_truths": [BROKEN_TASK],
        "extra_infos": [{}],
    }
    assert verl.compute_score_batch(**batch, url=server.url, on_null=0) == [
        {"score": 0, "correct": 0, "unscored": 1}
    ]
    with pytest.raises(ValueError, match="tensor"):
        verl.compute_score(**one, url=server.url, on_null=None)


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


@pytest.fixture
def python():
    """An interpreter that can build a wheel offline, which setuptools does alone only from 70.1 on."""
    probe = "import setuptools.dist as d, pip; d.Distribution().get_command_class('bdist_wheel')"
    for path in filter(shutil.which, [sys.executable, "/usr/bin/python3"]):
        if subprocess.run([path, "-c", probe], capture_output=True).returncode == 0:
            return path
    pytest.skip("an offline build needs pip with setuptools 70.1 or later, or with wheel")


def test_pip_installs_it_offline_and_it_needs_only_the_standard_library(python, client, server, tmp_path):
    source, target = shutil.copytree(ROOT / "python/client", tmp_path / "source"), tmp_path / "site"
    pip = [python, "-m", "pip", "install", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", target, source], check=True)
    assert (target / "stitch_client/py.typed").exists()
    script = f"import stitch_client.verl; print(stitch_client.Client({server.url!r}).rules())"
    variables = {**os.environ, "PYTHONPATH": str(target)}
    rules = subprocess.check_output([python, "-S", "-c", script], env=variables, cwd=tmp_path, text=True)
    assert rules == (ROOT / "data/prompts/rules-strict.md").read_text()
