"""Runs `stitch serve`, and speaks to it without the client package."""

import http.client
import json
import os
import signal
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness import ROOT, STITCH

REFERENCE = (ROOT / "data/quickstart/tasks/softsign.py").read_text()


def program(name):
    return (ROOT / f"tests/trainer/programs/{name}.py").read_text()


def reply(source):
    return f"One loop does it all.\n\n```python\n{source}```\n"


def no_kernel(number):
    """A cheap program that no other number gives."""
    return f"{program('copied')}\nNUMBER = {number}\n"


def family(root):
    """A process, and then all below it."""
    children = defaultdict(list)
    for stat in (Path("/proc", name, "stat") for name in os.listdir("/proc") if name.isdecimal()):
        with suppress(OSError):  # Other processes of the machine come and go.
            children[int(stat.read_text().rpartition(")")[2].split()[1])].append(int(stat.parent.name))
    pids = [root]
    for pid in pids:
        pids.extend(children[pid])
    return pids


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    token: str

    def ask(self, route, body=None, headers=None, timeout=600):
        """The response, with its body as `text`."""
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=timeout)
        data = json.dumps(body) if isinstance(body, dict) else body
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else headers
        try:
            connection.request("GET" if body is None else "POST", route, data, headers)
            response = connection.getresponse()
            response.text = response.read().decode()
            return response
        finally:
            connection.close()

    def score(self, **fields):
        response = self.ask("/v1/score", {"reference": REFERENCE, **fields})
        assert response.status == 200, response.text
        return json.loads(response.text)

    @contextmanager
    def held(self):
        """Stops the sandbox's processes, so that the server accepts programs but finishes none."""
        children = family(self.process.pid)[1:]

        def send(number):
            for child in children:
                with suppress(ProcessLookupError):
                    os.kill(child, number)

        send(signal.SIGSTOP)
        try:
            yield
        finally:
            send(signal.SIGCONT)

    def metric(self, prefix):
        """The sum of the series whose name and labels start so."""
        lines = self.ask("/metrics").text.splitlines()
        return sum(int(line.split()[-1]) for line in lines if line.startswith(f"stitch_{prefix}"))


@contextmanager
def serving(*arguments, token="", environment=None):
    command = [STITCH, "serve", "serve.port=0", "sandbox.target=cpu", *arguments]
    variables = {**os.environ, "STITCH_WORKER_TOKEN": token, **(environment or {})}
    with subprocess.Popen(command, cwd=ROOT, env=variables, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            yield Server(process, url, token)
        finally:
            process.kill()
