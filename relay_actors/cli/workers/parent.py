"""A fleet, as its child process sees it."""

import asyncio
import os
import signal
import socket
import sys
import threading
from contextlib import suppress

import msgspec

from relay_actors import Worker

from ..common.exits import Failure
from .control import CannotStart, CatchUp, Ready, Start, line_of


class Parent:
    def __init__(self, descriptor: int) -> None:
        self._lifeline = socket.socket(fileno=descriptor)
        self._lifeline.set_inheritable(False)
        self._lines = self._lifeline.makefile("rb")

    def listen(self) -> Start:
        """From now on this process gets SIGTERM when the lifeline closes, even while it is importing the app."""
        if not (line := self._lines.readline()):
            sys.exit()
        threading.Thread(target=self._follow, name="lifeline", daemon=True).start()
        return msgspec.json.decode(line, type=Start)

    def tell_ready(self, worker: Worker, monitor: int | None) -> None:
        self._worker, self._loop = worker, asyncio.get_running_loop()
        self._tell(Ready(monitor))

    def tell_failure(self, failure: Failure) -> None:
        self._tell(CannotStart(failure.message, failure.exit_code, failure.traceback))

    def _follow(self) -> None:
        try:
            with suppress(OSError):
                for _ in self._lines:
                    caught_up = asyncio.run_coroutine_threadsafe(self._worker.catch_up(), self._loop)
                    caught_up.add_done_callback(lambda _: self._tell(CatchUp()))
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    def _tell(self, message: Ready | CannotStart | CatchUp) -> None:
        with suppress(OSError):  # the parent has gone
            self._lifeline.sendall(line_of(message))
