"""What reaches a person's terminal. Text from files, payloads and errors must not be able to steer it."""

import logging
import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

import msgspec

from relay_actors.integrations.logs import WorkFilter

# C0 and C1 controls, the marks that reorder or break a line, and lone surrogates, which cannot be encoded.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, multiline: bool = False) -> str:
    """`text` with its control characters written as escapes. `multiline` keeps line feeds and tabs."""
    kept = "\n\t" if multiline else ""
    return _UNSAFE.sub(lambda found: found[0] if found[0] in kept else ascii(found[0])[1:-1], text)


def shell_word(text: str) -> str:
    """Printable text that a shell reads as `text`. Unlike `\\u`, escapes of bytes work in every locale."""
    if not _UNSAFE.search(text):
        return shlex.quote(text)
    quoted = re.sub(r"['\\]", r"\\\g<0>", text)
    return "$'" + _UNSAFE.sub(lambda found: "".join(f"\\{byte:03o}" for byte in os.fsencode(found[0])), quoted) + "'"


def json_line(value: object) -> str:
    """Compact JSON, with escapes for the control characters that JSON allows in strings."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", msgspec.json.encode(value).decode())


@contextmanager
def reserved_stdout() -> Iterator[TextIO]:
    """The real stdout. What the app or a child process prints goes to stderr from here on, even as Python exits."""
    sys.stdout.flush()
    stdout = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    try:
        yield stdout
    finally:
        with suppress(BrokenPipeError):
            stdout.close()


class _StderrHandler(logging.Handler):
    """Looks `sys.stderr` up each time, because a progress bar replaces it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            # Only a record begins at the margin, so no line of an error's text can pass for one.
            sys.stderr.write(printable(self.format(record), multiline=True).replace("\n", "\n  ") + "\n")
            sys.stderr.flush()
        except Exception:
            self.handleError(record)


class _WorkFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        work = getattr(record, "work", None)
        return super().formatMessage(record) + (f" [{work}]" if work else "")


_handler = _StderrHandler()
_handler.addFilter(WorkFilter())


def show_logs(*, timestamps: bool = False) -> None:
    """Sends the log to stderr. `timestamps` adds the time and the process, for commands that run for days."""
    prefix = "%(asctime)s [%(process)d] " if timestamps else ""
    _handler.setFormatter(_WorkFormatter(prefix + "%(levelname)s: %(message)s"))
    logging.getLogger().addHandler(_handler)
