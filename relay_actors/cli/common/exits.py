"""How a command ends: its exit code, and the one line that says what went wrong and what to do."""

import atexit
import logging
import os
import sys
import threading
import time
from contextlib import suppress
from typing import IO, Any, Self

import click

from relay_actors import Conflict, InvalidInput, RelayError, Unavailable

from ..display.terminal import printable

log = logging.getLogger("relay_actors")

WORK_FAILED = 1
CANNOT_RUN = 2  # also click's code for a wrong command line
UNAVAILABLE = 3
TIMED_OUT = 4
INTERRUPTED = 130
PIPE_CLOSED = 141  # as a shell reports SIGPIPE

_THREAD_GRACE = 1.0

# The library says what is wrong, but cannot know which option mends it. The keys are a command and an error's code.
_ADVICE: dict[tuple[str | None, str], str] = {
    ("spawn", Conflict.code): "To start afresh under a name that is taken, pass --if-exists replace.",
    ("run", Conflict.code): "If the name is taken, pass another --name, or use `relay-actors attach NAME`.",
    ("tail", InvalidInput.code): "--after takes oldest or a cursor; `relay-actors show NAME` has an agent's steps.",
}


def code_of(error: RelayError | ValueError) -> str:
    """The library refuses a malformed argument with a plain `ValueError`."""
    return error.code if isinstance(error, RelayError) else InvalidInput.code


class CommandError(click.ClickException):
    """Ends the command with one line on stderr, after the `traceback` of the user's own code if that is at fault."""

    def __init__(self, message: str, exit_code: int = CANNOT_RUN, traceback: str = "") -> None:
        super().__init__(printable(message))
        self.exit_code = exit_code  # type: ignore[misc, unused-ignore]  # a ClassVar in some releases of click
        self.traceback = traceback

    @classmethod
    def of(cls, error: RelayError | ValueError, command: str | None = None) -> Self:
        log.debug("The command failed", exc_info=error)
        advice = _ADVICE.get((command, code_of(error)))
        message = f"{str(error).removesuffix('.')}. {advice}" if advice else str(error)
        return cls(message, UNAVAILABLE if isinstance(error, Unavailable) else CANNOT_RUN)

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
