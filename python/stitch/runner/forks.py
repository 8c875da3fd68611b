"""Forks contained children for the worker, and sees to their end.

Each child has an exit socket, a socket to the worker that the child does not hold. Its exit status is sent
there. When the worker shuts that socket, the child's process group is killed, and that socket is closed
once it is gone. Until then the child is not reaped, so the worker can signal it by its id.
"""

import contextlib
import os
import select
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

from stitch.runner.channel import Channel, Message
from stitch.runner.jail import Jail

CHANNEL_FD = 3


@dataclass
class Child:
    pid: int
    exit_socket: int
    ended: bool = False
    released: bool = False

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)  # It may not lead a group yet.
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)

    def report_if_ended(self) -> None:
        end = None if self.ended else os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if end is None:
            return
        self.ended = True
        self.kill()
        status = end.si_status if end.si_code == os.CLD_EXITED else 128 + end.si_status
        with contextlib.suppress(ConnectionError):
            os.write(self.exit_socket, bytes([status]))


class ForkServer:
    def __init__(self, control: Channel, jail: Jail, serve: Callable[[str, Channel], None]) -> None:
        self._control = control
        self._jail = jail
        self._serve = serve
        self._children: list[Child] = []

    def run(self) -> None:
        """Returns when the worker has gone."""
        wakeups, writer = os.pipe2(os.O_NONBLOCK)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        try:
            while True:
                self._step(wakeups)
        except (EOFError, ConnectionError):
            pass
        finally:
            for child in self._children:
                child.kill()

    def _step(self, wakeups: int) -> None:
        control = self._control.connection.fileno()
        poll = select.poll()
        for descriptor in [control, wakeups, *(c.exit_socket for c in self._children if not c.released)]:
            poll.register(descriptor, select.POLLIN)
        ready = {descriptor for descriptor, _ in poll.poll()}
        if wakeups in ready:
            os.read(wakeups, 4096)
        for child in list(self._children):
            if child.exit_socket in ready:
                child.released = True
                child.kill()
            child.report_if_ended()
            if child.ended and child.released:
                os.waitpid(child.pid, 0)
                os.close(child.exit_socket)
                self._children.remove(child)
        if control in ready:
            self._fork()

    def _fork(self) -> None:
        launch, (channel, output, exit_socket) = self._control.receive()
        if (pid := self._jail.fork()) == 0:
            self._become_child(launch, channel, output)
        os.close(channel)
        os.close(output)
        self._children.append(Child(pid, exit_socket))
        self._control.send({})

    def _become_child(self, launch: Message, channel: int, output: int) -> NoReturn:
        try:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.dup2(channel, CHANNEL_FD, inheritable=False)
            os.closerange(CHANNEL_FD + 1, os.sysconf("SC_OPEN_MAX"))
            pid = int(os.readlink("/proc/self"))  # As the worker sees it.
            self._jail.contain(launch["jail"])
            os.environ.clear()
            os.environ.update(launch["environment"])
            tempfile.tempdir = None
            worker = Channel(socket.socket(fileno=CHANNEL_FD))
            worker.send({"pid": pid})
            self._serve(launch["role"], worker)
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
        finally:
            os._exit(1)
