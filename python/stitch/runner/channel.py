"""Lines of JSON over a Unix socket. Those from the worker may bring descriptors."""

import json
import os
import socket
import threading
from typing import Any

Message = dict[str, Any]


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._lock = threading.Lock()

    def send(self, message: Message) -> None:
        self.connection.sendall(json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n")

    def receive(self) -> tuple[Message, list[int]]:
        """Raises EOFError once the worker has gone. The worker never sends a second line unasked."""
        line = bytearray()
        descriptors: list[int] = []
        while not line.endswith(b"\n"):
            block, received, _, _ = socket.recv_fds(self.connection, 1 << 16, 4)
            if not block:
                raise EOFError
            line += block
            descriptors += received
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        return json.loads(line), descriptors

    def ask(self, message: Message) -> tuple[Message, list[int]]:
        """Asks the worker for something in the middle of an operation, from any thread."""
        with self._lock:
            self.send(message)
            return self.receive()
