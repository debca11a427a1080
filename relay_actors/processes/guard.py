"""Runs one program, and sees to it that nothing of it is left when it ends or when the worker goes.

A script on the standard library alone, started as `guard.py FD`. FD is a socket to the worker, which sends one JSON
line (`argv`, `env`, `cwd`, `grace`, `terminal`) and is sent `{"pid"}`, then `{"status"}`; or `{"error"}`. The socket
closes however the worker ends, even by SIGKILL, and that is the order to stop.
"""

import ctypes
import json
import os
import selectors
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_LOOK_EVERY = 1.0
_TIME_TO_DIE = 5.0


class ProcessTree:
    """The program, its process group and, on Linux, every descendant that has left the group."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.status: int | None = None

    def reap(self) -> bool:
        """Collects those that have ended, and tells whether any is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.pid:
                    self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            return self._signal_group(0)
        return True

    def stop(self, grace: float) -> None:
        for number, timeout in ((signal.SIGTERM, grace), (signal.SIGKILL, _TIME_TO_DIE)):
            deadline, told = time.monotonic() + timeout, set[int]()
            if self.reap():
                self._signal_group(number)
            while self.reap() and time.monotonic() < deadline:
                # A death hands us its orphans, so there may be new ones each time round.
                for pid in _children() - told:
                    told.add(pid)
                    with suppress(OSError):
                        if number == signal.SIGKILL or os.getpgid(pid) != self.pid:
                            os.kill(pid, number)
                time.sleep(0.02)

    def _signal_group(self, number: int) -> bool:
        try:
            os.killpg(self.pid, number)
        except OSError:
            return False
        return True


def _children() -> set[int]:
    found = set()
    for entry in os.listdir("/proc") if sys.platform == "linux" else ():
        with suppress(OSError, ValueError, IndexError), open(f"/proc/{int(entry)}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(entry))
    return found


def _wake_on_signals() -> socket.socket:
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.detach())
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return woken


def _report(worker: socket.socket, **news: object) -> None:
    with suppress(OSError):
        worker.sendall(json.dumps(news).encode() + b"\n")


def _start(argv: list[str], env: dict[str, str], cwd: str | None, terminal: str | None) -> subprocess.Popen[bytes]:
    if not terminal:
        return subprocess.Popen(argv, env=env, cwd=cwd, start_new_session=True)
    line = os.open(terminal, os.O_RDWR | os.O_NOCTTY)
    try:  # Only a controlling terminal turns Ctrl-C and a hang-up into signals.
        return subprocess.Popen(argv, env=env, cwd=cwd, preexec_fn=lambda: os.login_tty(line))
    finally:
        os.close(line)


def main() -> None:
    worker, parent = socket.socket(fileno=int(sys.argv[1])), os.getppid()
    if not (line := worker.makefile("rb").readline()).endswith(b"\n"):
        return
    order, woken = json.loads(line), _wake_on_signals()
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        program = _start(order["argv"], order["env"], order["cwd"], order.get("terminal"))
    except (OSError, ValueError) as error:
        _report(worker, error=str(error))
        return
    tree = ProcessTree(program.pid)
    try:
        _report(worker, pid=program.pid)
        os.close(0)
        os.close(1)
        with selectors.DefaultSelector() as events:
            events.register(worker, selectors.EVENT_READ)
            events.register(woken, selectors.EVENT_READ)
            # A fork of the worker holds its socket open, so the parent is watched as well.
            while tree.reap() and tree.status is None and os.getppid() == parent:
                ready = [key.fileobj for key, _ in events.select(_LOOK_EVERY)]
                if worker in ready or (woken in ready and set(woken.recv(256)) != {signal.SIGCHLD}):
                    break
    finally:
        tree.stop(order["grace"])
    _report(worker, status=tree.status)


if __name__ == "__main__":
    main()
