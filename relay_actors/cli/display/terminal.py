"""What reaches a person's terminal. Text from files, payloads and errors must not be able to steer it."""

import logging
import re
import sys

from relay_actors.integrations.logs import WorkFilter

# C0 and C1 controls, the marks that reorder or break a line, and lone surrogates, which cannot be encoded.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, multiline: bool = False) -> str:
    """`text` with its control characters written as escapes. `multiline` keeps line feeds and tabs."""
    kept = "\n\t" if multiline else ""
    return _UNSAFE.sub(lambda found: found[0] if found[0] in kept else ascii(found[0])[1:-1], text)


def printable_json(text: str) -> str:
    """Compact JSON of the same value, without the control characters that JSON allows in strings."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


class _Stderr(logging.Handler):
    """Looks `sys.stderr` up each time, because a progress bar replaces it to keep lines above itself."""

    def __init__(self) -> None:
        super().__init__()
        self.addFilter(WorkFilter())

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(printable(self.format(record), multiline=True) + "\n")
            sys.stderr.flush()
        except Exception:
            self.handleError(record)


class _WithWork(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        work = getattr(record, "work", None)
        return super().formatMessage(record) + (f" [{work}]" if work else "")


def show_logs(*, timestamps: bool = False) -> None:
    """Sends the log to stderr. `timestamps` adds the time and the process, for commands that run for days."""
    root = logging.getLogger()
    handler = next((each for each in root.handlers if isinstance(each, _Stderr)), _Stderr())
    prefix = "%(asctime)s [%(process)d] " if timestamps else ""
    handler.setFormatter(_WithWork(prefix + "%(levelname)s: %(message)s"))
    root.addHandler(handler)
