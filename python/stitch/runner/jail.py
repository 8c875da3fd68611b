"""Calls the containment library, which is written in C++ (src/sandbox/jail)."""

import ctypes
import json
import os

from stitch.runner.channel import Message


class Jail:
    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        self._namespaces = False

    def enter_namespaces(self, trial: Message) -> None:
        """Returns as the first process of a new PID namespace, so that all children end with it.

        Raises OSError unless a child can be put into the jail `trial`.
        """
        self._call("enter_namespaces")
        if server := os.fork():
            os.close(0)
            os.waitpid(server, 0)
            os._exit(0)
        self._namespaces = True
        reader, writer = os.pipe()
        if (child := self.fork()) == 0:
            try:
                self.contain(trial)
            except OSError as error:
                os.write(writer, str(error).encode())
            finally:
                os._exit(0)
        os.close(writer)
        os.waitpid(child, 0)
        with open(reader) as pipe:
            if problem := pipe.read():
                raise OSError(problem)

    def fork(self) -> int:
        """Like os.fork. Where there are namespaces, the child is alone in a PID namespace."""
        if not self._namespaces:
            return os.fork()
        self._call("begin_pid_namespace")
        if child := os.fork():
            self._call("end_pid_namespace")
        return child

    def contain(self, jail: Message) -> None:
        self._call("contain", json.dumps(jail).encode())

    def _call(self, name: str, *arguments: bytes) -> None:
        problem = ctypes.create_string_buffer(1024)
        self._library[f"stitch_{name}"](*arguments, problem, ctypes.c_size_t(len(problem)))
        if problem.value:
            raise OSError(problem.value.decode(errors="replace"))
