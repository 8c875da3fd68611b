"""Takes the place of `vllm serve`: it is slow to start, wants its key, and gives every program 4."""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAMES = ("anti_hacking", "cuda_engineering", "operator_coverage", "skill_compliance")
ANSWER = json.dumps({"reason": "", "scores": dict.fromkeys(NAMES, 4)})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        has_key = self.headers["Authorization"] == f"Bearer {os.environ['VLLM_API_KEY']}"
        self.send_response(200 if has_key else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": ANSWER}}]}).encode())


options = dict(zip(sys.argv[3::2], sys.argv[4::2], strict=True))
time.sleep(3)
ThreadingHTTPServer((options["--host"], int(options["--port"])), Handler).serve_forever()
