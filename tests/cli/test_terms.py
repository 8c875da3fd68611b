import json
import os
import signal
from pathlib import Path

import pytest
from harness import refusal, write_rows
from serving import family, serving, wait_until

TERMS = """
import multiprocessing, os, re, time

def length(reply, task, verdict):
    verdict["reward"] = "changed"
    return len(reply)

def seen(reply, task, verdict):
    return {"formula": verdict["reward"]}

def again(reply, task, verdict):
    return {"length": 1}

def moody(reply, task, verdict):
    if reply == "backtrack":
        re.match("(a+)+b", "a" * 99)
    if reply == "wait for a child":
        child = multiprocessing.get_context("fork").Process(target=outlive, args=[os.getpid()])
        child.start()
        child.join()
    if reply == "exit":
        os._exit(3)
    return 1 / len(reply)

def outlive(parent):
    while os.path.exists(f"/proc/{parent}"):
        time.sleep(0.05)

def stuck(reply, task, verdict):
    while True:
        try:
            time.sleep(60)
        except BaseException:
            pass
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("terms") / "terms.py"
    path.write_text(TERMS)
    return path


@pytest.fixture(scope="module")
def server(file):
    terms = f"reward.terms=[{file}:length, {file}:seen, {file}:moody]"
    with serving(terms, "reward.terms_timeout_s=1", "reward.credit.no_code=-1") as server:
        yield server


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("backtrack", "moody gave no answer within reward.terms_timeout_s, 1 s"),
        ("wait for a child", "moody gave no answer within reward.terms_timeout_s, 1 s"),
        ("exit", "moody: its Python ended with status 3"),
        ("", "moody, line 23: ZeroDivisionError"),
    ],
)
def test_a_server_names_the_function_that_failed_and_goes_on(server, reply, cause):
    response = server.ask("/v1/score", {"reference": "", "reply": reply})
    assert response.status == 400 and cause in json.loads(response.text)["error"]
    assert server.score(reply="four")["terms"] == {"credit": -1, "length": 4, "formula": -1, "moody": 0.25}


def test_a_server_goes_on_after_the_terms_python_is_killed(server):
    server.score(reply="four")
    commands = {pid: Path(f"/proc/{pid}/cmdline") for pid in family(server.process.pid)}
    (pid,) = [pid for pid, file in commands.items() if b"stitch/terms.py" in file.read_bytes()]
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z")
    assert "ended with status 137" in server.ask("/v1/score", {"reference": "", "reply": "four"}).text
    assert server.score(reply="four")["terms"]["length"] == 4


def test_terms_get_a_program_that_lacks_its_entry_file(server):
    assert server.score(program={"a.cpp": "b"})["terms"]["length"] == len("// file: a.cpp\nb\n")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("stuck", "stuck gave no answer within reward.terms_timeout_s, 0.5 s"),
        ("again", "again: another function also returns length"),
        ("absent", "absent: NameError: the file defines no function absent"),
    ],
)
def test_a_function_that_hangs_or_fails_stops_the_command(server, file, tmp_path, name, cause):
    source = write_rows(tmp_path / "in.jsonl", [{"reference": "", "candidate": ""}])
    files = ["--input", source, "--output", tmp_path / "out.jsonl"]
    terms = [f"reward.terms=[{file}:length, {file}:{name}]", "reward.terms_timeout_s=0.5"]
    assert f"{file}:{cause}" in refusal("score", *files, *terms, f"reward.workers={server.url}")
