"""A supervisor, as its child process sees it."""

import asyncio
import os
import signal
import socket
import sys
import threading
from contextlib import suppress

import msgspec

from relay_actors import Worker
from relay_actors.integrations.forks import close_in_forks

from ..common.exits import CommandError
from .control import CatchUp, Start, Started, StartFailed, line_of


class SupervisorLink:
    def __init__(self, descriptor: int) -> None:
        self._control = close_in_forks(socket.socket(fileno=descriptor))
        self._control.set_inheritable(False)
        self._lines = self._control.makefile("rb")

    def listen(self) -> Start:
        """From now on this process gets SIGTERM when the control socket closes, even while it is importing the app."""
        if not (line := self._lines.readline()):
            sys.exit()
        threading.Thread(target=self._follow, name="control", daemon=True).start()
        return msgspec.json.decode(line, type=Start)

    def tell_ready(self, worker: Worker, monitor: int | None) -> None:
        self._worker, self._loop = worker, asyncio.get_running_loop()
        self._tell(Started(monitor))

    def tell_failure(self, failure: CommandError) -> None:
        self._tell(StartFailed(failure.message, failure.exit_code, failure.traceback))

    def _follow(self) -> None:
        try:
            with suppress(OSError):
                for _ in self._lines:
                    caught_up = asyncio.run_coroutine_threadsafe(self._worker.catch_up(), self._loop)
                    caught_up.add_done_callback(lambda _: self._tell(CatchUp()))
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    def _tell(self, message: Started | StartFailed | CatchUp) -> None:
        with suppress(OSError):  # the parent has gone
            self._control.sendall(line_of(message))
