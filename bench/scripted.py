"""Servers on loopback that answer from a function, in the place of a slow or faulty worker or judge."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


class Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def scripted(
    answer: Callable[[Json], Json | None], jobs: int = 64, on_headers: Callable[[Message], None] | None = None
) -> Iterator[str]:
    """Gives its URL. It passes a worker's health check, and gives 503 for a POST that has no answer."""
    health = {"version": 1, "target": "cpu", "profile": "strict", "hardware": "A script", "precision": "fp32"}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.reply({**health, "jobs": jobs})

        def do_POST(self) -> None:
            if on_headers:
                on_headers(self.headers)
            self.reply(answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

        def reply(self, body: Json | None) -> None:
            with suppress(ConnectionError):  # The trainer may have given up.
                self.send_response(503 if body is None else 200)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def wrong(job: Json) -> Json:
    return {"id": job["id"], "status": "wrong", "feedback": "It differs.", "seconds": 0, "evidence": {}}
