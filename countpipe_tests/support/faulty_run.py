"""``python faulty_run.py FAULT MODULE:FUNCTION ARGUMENTS``: the real command, with a fault after one function."""

import importlib
import os
import resource
import signal
import sys
from functools import reduce

from countpipe.cli import main

fault, where = sys.argv.pop(1), sys.argv.pop(1)


def strike():
    if fault == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    # From here on the system refuses to write beyond a few bytes of any file, as on a full disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (64, 64))


def only_loopback(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        address = arguments[0] if event == "socket.getaddrinfo" else arguments[1]
        if not isinstance(address, tuple) or address[0] not in ("127.0.0.1", "localhost", "::1"):
            os.write(2, f"outside connection: {address}".encode())
            os._exit(99)


if fault == "offline":
    sys.addaudithook(only_loopback)
else:
    module, _, name = where.partition(":")
    *owners, attribute = name.split(".")
    owner = reduce(getattr, owners, importlib.import_module(module))
    original = getattr(owner, attribute)
    setattr(owner, attribute, lambda *arguments, **options: (original(*arguments, **options), strike())[0])
main()
