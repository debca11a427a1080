"""Loaded by every Python process that a page starts, so that no example reaches a default port or another host."""

import gc
import sys

LOOPBACK = {"localhost", "127.0.0.1", "::1"}
FIRST_FREE_PORT = 32_768  # Linux hands out free ports from here up, and services' default ports are below it.


def refuse_strangers(event, arguments):
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        host, port = arguments[1][:2]
    elif event == "socket.getaddrinfo" and arguments[0] and arguments[1]:
        host, port = arguments[:2]
    else:
        return
    host = host.decode() if isinstance(host, bytes) else host
    if host not in LOOPBACK or int(port) < FIRST_FREE_PORT:
        raise PermissionError(f"an example may reach only servers that its test started, not {host}:{port}")


sys.addaudithook(refuse_strangers)
gc.set_threshold(200_000)  # These processes are brief, and collecting during imports is a sixth of their time.
