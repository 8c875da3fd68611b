"""A candidate process that a profiler has started, since a fork of the warm Python is out of its reach."""

import socket

from stitch.runner import roles
from stitch.runner.channel import Channel
from stitch.runner.forks import CHANNEL_FD

worker = Channel(socket.socket(fileno=CHANNEL_FD))
worker.send({"result": None})
roles.serve("candidate", worker)
