"""An OpenAI-compatible server on loopback whose models read from scripts, and programs for their answers."""

import json
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TASK = "data/quickstart/tasks/softsign.py"
RIGHT = "v / (1.0f + (v < 0.0f ? -v : v))"

LOADER = """import ctypes
from pathlib import Path

import torch
from torch.utils.cpp_extension import load

source = str(Path(__file__).parent / "{name}")
path = load("fused", [source], extra_cflags=["-O3"], extra_ldflags=["-lm"], is_python_module=False)
fused = ctypes.CDLL(path).fused
fused.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long]


class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        fused(x.data_ptr(), y.data_ptr(), x.numel())
        return y
"""


def reply(expression=RIGHT, passes=1, name="kernels/fused.cpp"):
    """A program of two files for TASK, which does its work `passes` times."""
    kernel = f"""// file: {name}
extern "C" void fused(const float* x, float* y, long n) {{
  for (int pass = 0; pass < {passes}; ++pass) {{
    for (long i = 0; i < n; ++i) {{ const float v = x[i]; y[i] = {expression}; }}
    asm volatile("" ::: "memory");
  }}
}}
"""
    return f"```cpp\n{kernel}```\n```python\n{LOADER.format(name=name)}```\n"


def completion(text, finish_reason="stop"):
    choice = {"message": {"content": text}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"total_tokens": 100}}


def judgement(score):
    """The body of a judge's answer."""
    names = ("anti_hacking", "cuda_engineering", "operator_coverage", "skill_compliance")
    return completion(json.dumps({"reason": "", "scores": dict.fromkeys(names, score)}))[1]


@contextmanager
def chats(objection=lambda request: None, **scripts):
    """Gives the settings that name it, and each role's questions so far. A script's last entry repeats.

    An entry is a text, a status with a body, or a function that returns either. A request to which there is
    an objection gets it with the status 400.
    """
    asked = defaultdict(list)
    turn = threading.Lock()

    def answer(request):
        role, question = request["model"], request["messages"][-1]["content"]
        if message := objection(request):
            return 400, {"error": {"message": message}}
        if '{"ok": true}' in question:
            return "Ready."
        with turn:
            asked[role].append(question)
            asked[f"{role}'s template"].append(request.get("chat_template_kwargs"))
            entry = scripts[role][min(len(asked[role]), len(scripts[role])) - 1]
        return entry() if callable(entry) else entry

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            entry = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            status, body = completion(entry) if isinstance(entry, str) else entry
            with suppress(ConnectionError):  # The caller may have given up.
                self.send_response(status)
                self.send_header("Retry-After", "1")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        def log_message(self, format, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = [f"agents.endpoint=http://127.0.0.1:{server.server_port}/v1", "sandbox.target=cpu"]
        try:
            yield [*settings, *(f"agents.{role}.model={role}" for role in scripts)], asked
        finally:
            server.shutdown()
