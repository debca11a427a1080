"""What this process is called in Redis: in `CLIENT LIST`, and as a consumer."""

import os
import re
import socket


def this_process() -> str:
    """`HOST-PID`, with which a worker's id begins too."""
    return f"{_plain(socket.gethostname())}-{os.getpid()}"


def connection_name(namespace: str, client: str, purpose: str) -> str:
    return f"relay-actors:{namespace}:{_plain(client)}:{this_process()}:{purpose}"


def _plain(text: str) -> str:
    """Redis refuses a name with a space or anything beyond ASCII, and here a colon parts the fields."""
    return re.sub(r"[^A-Za-z0-9_.-]", "-", text)[:40]
