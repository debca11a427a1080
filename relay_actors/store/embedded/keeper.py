"""The process that starts the server, and stops it once nobody uses it.

    keeper.py LINGER [SERVER_LOCK_FD COMMAND...]

It runs in the server's folder and imports nothing from this library. Without a command it adopts a server whose
keeper was killed.

Two file locks tell what is running, because the kernel frees a lock however its holder dies, while a pid file goes
stale. The keeper inherits KEEPER_LOCK from whoever launches it. The server inherits SERVER_LOCK, so no second server
can open the same data, and only the holder of KEEPER_LOCK ever tries it.
"""

import fcntl
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

SOCKET = "redis.sock"
KEEPER_LOCK = "keeper.lock"
SERVER_LOCK = "server.lock"

_HIDDEN_SOCKET = "closing.sock"
_TICK = 0.1
_STOPPING = 2.0


@contextmanager
def try_lock(path: Path) -> Iterator[int | None]:
    """Gives the locked descriptor, or None if the lock is taken. A child that inherits it goes on holding the lock."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            locked = False
        else:
            locked = True
        yield descriptor if locked else None
    finally:
        os.close(descriptor)


def connect(socket: str, timeout: float | None = None) -> redis.Redis:
    return redis.Redis(unix_socket_path=socket, protocol=2, socket_timeout=timeout, retry=Retry(NoBackoff(), 0))


def _info(client: redis.Redis) -> dict[str, Any]:
    return cast("dict[str, Any]", client.execute_command("INFO", "clients", "stats"))  # type: ignore[no-untyped-call]


def _server_is_running() -> bool:
    try:
        with try_lock(Path(SERVER_LOCK)) as lock:
            return lock is None
    except FileNotFoundError:  # the folder was deleted
        return False


def _activity(client: redis.Redis) -> tuple[int, int]:
    """How many others are connected, and how many connections there have ever been."""
    client.ping()  # after this round trip the server has accepted whoever was waiting
    state = _info(client)
    return state["connected_clients"] - 1, state["total_connections_received"]


def _is_at(path: Path, socket: os.stat_result) -> bool:
    try:
        return os.path.samestat(path.stat(), socket)
    except OSError:
        return False


def _wait_until_unused(client: redis.Redis, linger: float, path: Path) -> tuple[int, int] | None:
    """None once `path` no longer leads to this server, because it or a folder above it was removed or moved."""
    # The count of connections shows a visit between two ticks, so `ensure_server`'s own PING buys its caller time.
    seen, since = _activity(client), time.monotonic()
    try:
        socket = os.stat(SOCKET)
    except FileNotFoundError:
        return None
    while time.monotonic() - since < linger:
        reachable = _is_at(path, socket)
        time.sleep(_TICK)  # also lets a removal finish before clients make the folder again
        if not reachable:
            return None
        others, _ = now = _activity(client)
        if others or now != seen:
            seen, since = now, time.monotonic()
    return seen


def _stop_when_unused(client: redis.Redis, linger: float, path: Path) -> None:
    seen = _wait_until_unused(client, linger, path)
    if seen is None:
        # Newcomers will start another server. Those who are here join them when their connections end.
        client.shutdown()
        sys.exit()
    # Close the door, then count again: a newcomer either got in and is counted, or finds no socket and waits.
    with suppress(FileNotFoundError):
        os.rename(SOCKET, _HIDDEN_SOCKET)
    try:
        if _activity(client) == seen:
            client.shutdown()
            Path(_HIDDEN_SOCKET).unlink(missing_ok=True)
    finally:
        with suppress(FileNotFoundError):
            os.rename(_HIDDEN_SOCKET, SOCKET)


def _watch(linger: float) -> None:
    path = Path(SOCKET).absolute()
    with connect(SOCKET) as client:
        while True:
            try:
                _stop_when_unused(client, linger, path)
            except redis.RedisError:  # starting, busy or gone
                if not _server_is_running():
                    return
                time.sleep(_TICK / 10)


def main(linger: str, lock: str = "", *command: str) -> None:
    if os.fork():  # leave the launcher's process tree, and leave it no child to reap
        os._exit(0)
    if not command:
        _watch(float(linger))
        return
    with subprocess.Popen(command, pass_fds=[int(lock)]) as server:
        os.close(int(lock))
        try:
            _watch(float(linger))
        finally:
            # If the folder went before this had connected, the server cannot be asked to stop.
            with suppress(subprocess.TimeoutExpired):
                server.wait(_STOPPING)
            server.terminate()
    if server.returncode:
        print(f"{Path(command[0]).name} exited with status {server.returncode}")


if __name__ == "__main__":
    main(*sys.argv[1:])
