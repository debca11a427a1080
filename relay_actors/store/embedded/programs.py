"""Which program serves a directory: Redis or Valkey if there is one, otherwise fakeredis."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from relay_actors.store.embedded.keeper import SOCKET

DATA = "appendonlydir"

_OLDEST_MAJOR = 7

# Paths are relative to the server's folder. An absolute one could be too long for a socket, and if the folder were
# deleted and made again, it would name the files of the next server.
_OPTIONS = {
    "port": "0",
    "unixsocket": SOCKET,
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appenddirname": DATA,
    "aof-use-rdb-preamble": "no",  # commands only, which fakeredis can read too
    "save": "",
}


def server_command() -> list[str]:
    if program := find_real_server():
        return [program, *(word for name, value in _OPTIONS.items() for word in (f"--{name}", value))]
    return python_command("fake.py", SOCKET)


def find_real_server() -> str | None:
    for name in ("redis-server", "valkey-server"):
        program = shutil.which(name)
        if program and _major_version(program) >= _OLDEST_MAJOR:
            return os.path.abspath(program)  # not resolved: the program acts by the name it is called by
    return None


def python_command(script: str, *arguments: str) -> list[str]:
    """Runs a file of this folder by its path: `-m` would import the whole library first, on every cold start."""
    return [sys.executable, "-P", str(Path(__file__).with_name(script)), *arguments]


def _major_version(program: str) -> int:
    try:
        banner = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    except (OSError, subprocess.TimeoutExpired):
        return 0
    version = re.search(rb"\bv=(\d+)\.", banner.stdout)
    return int(version[1]) if version else 0
