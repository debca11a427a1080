"""What reading takes and gives, and what can go wrong."""

import json
from dataclasses import dataclass
from typing import Any

from relay_actors import RelayError

STOPPED = "Nothing after it was read."


@dataclass(frozen=True, slots=True)
class Row:
    """A value, or the `error` in its place. `line` is where it starts in the file."""

    line: int
    value: Any = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """The options of `map` that settle what a file leaves open."""

    encoding: str | None
    delimiter: str | None
    header_line: int | None
    ignore: tuple[str, ...]
    decimal: str | None
    date_order: str | None


class FileError(RelayError):
    """A file cannot be read at all."""

    code = "invalid_file"


class Unreadable(ValueError):
    """A row or one of its values cannot be read. The message gives the cause and the fix."""


def quote(text: str) -> str:
    """A user's text, fit for a one-line message."""
    short = text if len(text) <= 60 else text[:59] + "…"
    return json.dumps(short.encode(errors="replace").decode(), ensure_ascii=False)
