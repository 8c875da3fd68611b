"""The warm Python. Arguments: the jail library, and a jail to try if namespaces are to be used."""

import gc
import json
import os
import socket
import sys

from stitch.runner.channel import Channel
from stitch.runner.forks import ForkServer
from stitch.runner.jail import Jail


def main() -> None:
    control = Channel(socket.socket(fileno=0))
    jail = Jail(sys.argv[1])
    if trial := json.loads(sys.argv[2]):
        try:
            jail.enter_namespaces(trial)
        except OSError as error:
            control.send({"no_namespaces": str(error)})
            return

    gc.disable()  # Collections would take a fifth of the time of the imports.
    # Only now: a process with threads cannot enter a user namespace, and PyTorch may start some.
    from stitch.runner import roles

    installation = roles.warm_up()
    gc.freeze()  # A collection in a child would otherwise copy every page that holds an object.
    gc.enable()
    control.send(installation)
    ForkServer(control, jail, roles.serve).run()
    os._exit(0)  # The worker is waiting, and PyTorch is slow to shut down.


main()
