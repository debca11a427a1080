"""How a command ends."""

import atexit
import logging
import os
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any, Self

import click

from relay_actors import RelayError, Unavailable

from ..display.terminal import printable
from .advice import for_a_shell

log = logging.getLogger("relay_actors")

WORK_FAILED = 1
CANNOT_RUN = 2  # also click's code for a wrong command line
UNAVAILABLE = 3
TIMED_OUT = 4
INTERRUPTED = 130
PIPE_CLOSED = 141  # as a shell reports SIGPIPE

_THREAD_GRACE = 1.0


class CommandError(click.ClickException):
    """Ends the command with one line on stderr, after the `traceback` of the user's own code if that is at fault."""

    def __init__(self, message: str, exit_code: int = CANNOT_RUN, traceback: str = "") -> None:
        super().__init__(printable(message))
        self.exit_code = exit_code  # type: ignore[misc, unused-ignore]  # a ClassVar in some releases of click
        self.traceback = traceback

    @classmethod
    def of(cls, error: RelayError | ValueError) -> Self:
        log.debug("The command failed", exc_info=error)
        return cls(for_a_shell(str(error)), UNAVAILABLE if isinstance(error, Unavailable) else CANNOT_RUN)

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(printable(self.traceback, multiline=True), file, nl=False, err=True)
        super().show(file)


def abandon_stuck_threads(exit_code: int) -> None:
    """Exits at once if a thread will not end. Python would wait for ever, though its work has been given back."""
    deadline = time.monotonic() + _THREAD_GRACE
    threads = [each for each in threading.enumerate() if not each.daemon and each is not threading.current_thread()]
    for thread in threads:
        thread.join(max(0.0, deadline - time.monotonic()))
    if stuck := [thread.name for thread in threads if thread.is_alive()]:
        log.warning("Exiting without waiting for these threads: %s", ", ".join(stuck))
        atexit._run_exitfuncs()
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(exit_code)
