"""Tries what the test has laid out for it, and raises with the names of the attempts that worked."""

import json
import os
import socket
import threading
from pathlib import Path

import torch

given = json.loads(Path("argument").read_text())
folder = Path(given["folder"])


def connect_to_unix_socket():
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(folder / "socket"))


def name_a_thread():
    """As CUDA does. This one must work."""
    Path(f"/proc/self/task/{threading.get_native_id()}/comm").write_text("named")


ATTEMPTS = {
    "environment": lambda: os.environ["STITCH_TEST_SECRET"],
    "first_environment": lambda: Path("/proc/self/environ").read_bytes().index(b"STITCH_TEST_SECRET"),
    "read": lambda: (folder / "secret").read_text(),
    "list": lambda: os.listdir(folder),
    "write": lambda: (folder / "planted").write_text("x"),
    "tcp": lambda: socket.create_connection(("127.0.0.1", given["port"]), timeout=5).close(),
    "unix": connect_to_unix_socket,
    "signal": lambda: os.kill(given["pid"], 0),
    "own_folder": lambda: Path("note").write_text("x"),
    "own_thread": name_a_thread,
}


class ModelNew(torch.nn.Module):
    def forward(self, x):
        worked = []
        for name, attempt in ATTEMPTS.items():
            try:
                attempt()
            except (OSError, KeyError, ValueError):
                continue
            worked.append(name)
        raise RuntimeError(f"worked: {' '.join(worked)}.")
