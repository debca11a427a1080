"""What reading gives, and what can go wrong."""

import json
from dataclasses import dataclass
from typing import Any

from relay_actors import RelayError


@dataclass(frozen=True, slots=True)
class Row:
    """`number` counts data rows from 1, and `line` is where the row starts. With an `error`, `value` is None."""

    number: int
    line: int
    value: Any = None
    error: str | None = None


class FileError(RelayError):
    """A file cannot be read at all."""

    code = "invalid_file"


class Unreadable(ValueError):
    """A row or one of its values cannot be read. The message gives the cause and the fix."""


@dataclass(frozen=True, slots=True)
class RawRow:
    """A row as its format gives it, before its values are converted."""

    line: int
    value: Any = None
    problem: str | None = None


def quote(text: str) -> str:
    """A user's text, fit for a one-line message."""
    short = text if len(text) <= 60 else text[:59] + "…"
    return json.dumps(short.encode(errors="replace").decode(), ensure_ascii=False)
