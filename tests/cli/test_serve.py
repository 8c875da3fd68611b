import json
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import ROOT, STITCH, refusal, rows, stitch, write_rows
from serving import REFERENCE, no_kernel, program, reply, serving, wait_until
from stitch_client import Client


@pytest.fixture(scope="module")
def server():
    rewards = ["reward.speedup=none", "reward.lambda=0", "reward.tau=0.5"]
    with serving(*rewards, "serve.max_body_mb=1", token="sesame") as server:
        yield server


def test_replies_and_programs_get_finished_verdicts_and_are_counted(server):
    verdict = server.score(id="a", reply=reply(program("fast")))
    assert (verdict["id"], verdict["status"], verdict["reward"]) == ("a", "correct", 1.5)
    assert len(verdict["rubric"]) == 4 and verdict["judge"] == "builtin"
    for same in (program("fast"), {"model_new.py": program("fast")}):
        assert server.score(program=same)["reward"] == 1.5
    verdict = server.score(reply="It cannot be done.")
    assert (verdict["status"], verdict["reward"]) == ("no_code", 0)

    assert server.metric('verdicts_total{status="correct"}') == 3
    assert server.metric('requests_total{code="200",route="/v1/score"}') == 4
    assert server.metric("reference_runs_total") > 0 and server.metric("shared_bytes") > 0
    metrics = server.ask("/metrics")
    assert metrics.getheader("Content-Type").startswith("text/plain")
    assert "# TYPE stitch_requests_queued gauge\nstitch_requests_queued 0\n" in metrics.text


def test_a_sample_gives_the_skill_and_the_earlier_program(server):
    client = Client(server.url, token=server.token)
    sample = {"program": program("fast"), "feedback": "Slow.", "speedup": 1e-6}
    echo = client.score(reply(program("fast")), REFERENCE, sample=sample)
    assert (echo["status"], echo["reward"]) == ("violation", 0)
    sample["program"] = program("copied")
    assert client.score(reply(program("fast")), REFERENCE, sample=sample)["rubric"]["skill_compliance"] == 5


def test_a_programs_text_is_read_as_stitch_score_reads_it(server):
    assert server.score(program=" \n")["evidence"] == {}
    files = f"# file: helpers.py\nraise KeyError\n# file: model_new.py\n{program('fast')}"
    assert server.score(program=files)["status"] == "correct"


def test_the_rules_are_those_of_the_prompts(server):
    rules = (ROOT / "data/prompts/rules-strict.md").read_text().replace("{{precision}}", "fp32").strip()
    assert json.loads(server.ask("/v1/rules").text) == {"profile": "strict", "rules": rules}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("{", 400, "not valid JSON"),
        ("[]", 400, "expected a JSON object, found array"),
        ("[" * 100_000, 400, "nested more than 64 deep"),
        ({"reply": ""}, 400, '"reference" is missing'),
        ({"reference": ""}, 400, 'either "reply" or "program"'),
        ({"reference": "", "reply": "", "program": ""}, 400, 'either "reply" or "program"'),
        ({"reference": "", "program": {"a.py": 1}}, 400, '"program" must be source text'),
        ({"reference": "", "reply": "", "seed": -1}, 400, '"seed" must be a whole number'),
        ({"reference": "", "reply": "", "sample": "optimize"}, 400, '"sample" must be an object'),
        ({"reference": "", "reply": "", "sample": {"skill": "optimize"}}, 400, "an optimize sample needs"),
        ({"reference": "", "reply": "x" * 2**20}, 413, "larger than 1048576 bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_its_fault(server, body, status, cause):
    response = server.ask("/v1/score", body)
    assert response.status == status and cause in json.loads(response.text)["error"]


def test_every_route_wants_the_token(server):
    for route in ("/health", "/metrics", "/v1/rules", "/v1/run", "/v1/score"):
        assert server.ask(route, headers={}).status == 401


def test_an_address_that_cannot_or_must_not_be_used_is_refused(monkeypatch):
    monkeypatch.delenv("STITCH_WORKER_TOKEN", raising=False)
    # An address reserved for documentation: no machine has it, so nothing listens even if the check fails.
    assert "STITCH_WORKER_TOKEN" in refusal("serve", "serve.address=192.0.2.1")
    assert "expected an IP address" in refusal("serve", "serve.address=node1")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        message = refusal("serve", f"serve.port={port}", "sandbox.target=cpu")
    assert f"port {port}: Address already in use" in message


def test_a_full_queue_refuses_and_sigterm_finishes_what_was_accepted():
    with serving("sandbox.jobs=1", "serve.queue=1") as server, ThreadPoolExecutor() as pool:
        assert server.ask("/health", headers={"Origin": "http://page.invalid"}).status == 403
        with server.held():
            accepted = [pool.submit(server.score, program=no_kernel(n)) for n in range(2)]
            wait_until(lambda: server.metric("requests_running") == server.metric("requests_queued") == 1)
            another = {"reference": REFERENCE, "reply": ""}
            full = server.ask("/v1/score", another)
            assert (full.status, full.getheader("Retry-After")) == (429, "1")

            server.process.send_signal(signal.SIGTERM)
            wait_until(lambda: server.ask("/health").status == 503)
            assert server.ask("/v1/score", another).status == 503
        assert [verdict.result()["status"] for verdict in accepted] == ["no_kernel"] * 2
        assert server.process.wait(timeout=600) == 0


@pytest.mark.long
def test_no_row_is_lost_or_scored_twice_when_one_of_two_workers_is_killed(server, tmp_path, monkeypatch):
    monkeypatch.setenv("STITCH_WORKER_TOKEN", server.token)
    given = [{"id": str(n), "reference": REFERENCE, "candidate": no_kernel(n)} for n in range(6)]
    source, output = write_rows(tmp_path / "in.jsonl", given), tmp_path / "out.jsonl"
    before = server.metric("verdicts_total")
    with serving("sandbox.jobs=1", token=server.token) as doomed, doomed.held():
        workers = f"reward.workers=[{doomed.url}, {server.url}]"
        command = [STITCH, "score", "--input", source, "--output", output, workers]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as scoring:
            wait_until(
                lambda: doomed.metric("requests_running") == 1 and server.metric("verdicts_total") > before
            )
            doomed.process.kill()
            log = scoring.communicate()[1]
    assert scoring.returncode == 0 and f"setting {doomed.url} aside" in log, log
    assert [(row["id"], row["status"]) for row in rows(output)] == [(row["id"], "no_kernel") for row in given]
    assert server.metric("verdicts_total") - before == len(given)


def test_build_only_builds_without_running_or_judging(tmp_path):
    sources = {"wrong": program("wrong"), "broken": program("fast").replace("x[i]", "z[i]")}
    given = [{"id": name, "reference": REFERENCE, "candidate": source} for name, source in sources.items()]
    source, output = write_rows(tmp_path / "in.jsonl", given), tmp_path / "out.jsonl"
    unusable_judge = "reward.judge.model=any"
    stitch(
        "score", "--build-only", "--input", source, "--output", output, "sandbox.target=cpu", unusable_judge
    )
    assert [(row["status"], row["reward"]) for row in rows(output)] == [("built", None), ("compile_error", 0)]


def test_build_only_checks_a_cuda_candidate_with_or_without_a_gpu():
    files = ["--task", "data/quickstart/tasks/softsign.py", "--candidate", "tests/reward/files/bare_cuda.py"]
    verdict = json.loads(stitch("score", "--build-only", "--json", *files).stdout)
    assert verdict["status"] == "built", verdict["feedback"]
