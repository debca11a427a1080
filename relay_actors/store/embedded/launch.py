"""Finds the server of a directory, or starts it."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import redis

from relay_actors.model.errors import Unavailable
from relay_actors.store.embedded import keeper
from relay_actors.store.embedded.home import make_home, socket_path
from relay_actors.store.embedded.programs import python_command, server_command

LINGER = 5.0  # seconds that the server outlives its last client
START_TIMEOUT = 30.0  # seconds of silence; loading data may take as long as it needs

_LOG = "server.log"
_LOG_PREFIX = re.compile(r"^\d+:[A-Z] .*? \d\d:\d\d:\d\d\.\d+ ([-.*#]) ")


def ensure_server(directory: Path) -> str:
    """Blocks until the private server of `directory` answers, starting it if need be, and gives its socket's path.

    The server then waits at least `LINGER` seconds for a client. The path stays the same when it starts again.
    """
    try:
        return _ensure(make_home(directory.expanduser().resolve()))
    except OSError as error:
        raise Unavailable(f"cannot run the embedded server in {directory}: {error}") from error


def _ensure(home: Path) -> str:
    socket = socket_path(home)
    deadline = time.monotonic() + START_TIMEOUT
    started = False
    while True:
        started |= _launch_what_is_missing(home, already_started=started)
        try:
            with keeper.connect(socket, START_TIMEOUT) as client:
                client.ping()
                return socket
        except redis.BusyLoadingError:
            deadline = time.monotonic() + START_TIMEOUT
        except redis.RedisError as error:
            if time.monotonic() > deadline:
                raise Unavailable(
                    f"no answer from the embedded server in {home.parent} for {START_TIMEOUT:g} s ({error}). "
                    f"Its log is {home / _LOG}."
                ) from error
        time.sleep(0.02)


def _launch_what_is_missing(home: Path, *, already_started: bool) -> bool:
    """Tells whether this call started a server."""
    with keeper.try_lock(home / keeper.KEEPER_LOCK) as keeper_lock:
        if keeper_lock is None:
            return False
        with keeper.try_lock(home / keeper.SERVER_LOCK) as server_lock:
            if server_lock is None:
                launcher = _launch_keeper(home, [keeper_lock], [])
            elif already_started:
                raise Unavailable(
                    f"the embedded server in {home.parent} did not start: {_last_words(home / _LOG)}. "
                    f"Its log is {home / _LOG}."
                )
            else:
                arguments = [str(server_lock), *server_command()]
                (home / _LOG).write_bytes(b"")
                launcher = _launch_keeper(home, [keeper_lock, server_lock], arguments)
    if launcher.wait():
        raise Unavailable(f"the embedded server's keeper did not start in {home.parent}: {_last_words(home / _LOG)}")
    return server_lock is not None


def _launch_keeper(home: Path, locks: list[int], arguments: list[str]) -> subprocess.Popen[bytes]:
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),  # wherever this process found its packages
        "LC_ALL": "C",  # Redis refuses to start under a locale that is not installed
    }
    with (home / _LOG).open("ab") as log:
        return subprocess.Popen(
            python_command("keeper.py", str(LINGER), *arguments),
            cwd=home,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=locks,
            start_new_session=True,
            umask=0o077,
        )


def _last_words(log: Path) -> str:
    """The end of the log, without Redis's notices and its advice on tuning the kernel."""
    lines = []
    for line in log.read_text(encoding="utf-8", errors="replace").splitlines():
        prefix = _LOG_PREFIX.match(line)
        text = _LOG_PREFIX.sub("", line).strip(" .")
        if text and (not prefix or prefix[1] == "#") and not text.startswith("WARNING"):
            lines.append(text)
    return "; ".join(lines[-4:]) or "it gave no reason"
