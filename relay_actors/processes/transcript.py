"""From a process's output to the events of its agent's log. No I/O: bytes go in, and events and usage come out."""

import json
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import count
from typing import Any

import msgspec

from relay_actors import Usage
from relay_actors.protocols.activity import ActivityWriter

from .meter import Meter

_LONGEST_LINE = 64 * 1024 * 1024


class Transcript(ABC):
    """Reads one process's stdout.

    After `end`: whether the process `finished` its turn, its last word as `answer`, and any `error` it reported.

    `request` is the id of the turn in the log, and `reported` the usage that the session had before it.
    """

    def __init__(self, *, activity: ActivityWriter, request: str, reported: Usage, max_bytes: int, model: str) -> None:
        self.activity, self.request, self.meter, self.model = activity, request, Meter(reported), model
        self.session: str | None = None
        self.answer: str | None = None
        self.error: str | None = None
        self.unreadable: str | None = None  # Why there is no answer, though the process gave one.
        self.finished = False
        self._max_bytes = max_bytes
        self._run = secrets.token_hex(4)  # Unique to the process: it begins the ids that its output does not supply.
        self._ids: Iterator[str] = (f"{self._run}.{number}" for number in count(1))

    @abstractmethod
    def feed(self, chunk: bytes) -> None: ...

    @abstractmethod
    def end(self) -> None: ...

    def lost_session(self, stderr: str) -> bool:
        """Whether the process failed because it does not have the session that it was to resume."""
        return False


class JsonLinesTranscript(Transcript):
    """Of a process that writes a JSON object on each line. Any other line is skipped."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._unfinished = bytearray()

    @abstractmethod
    def read(self, line: dict[str, Any]) -> None: ...

    def feed(self, chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._unfinished += end
            self._end_line()
        if len(self._unfinished) < _LONGEST_LINE:
            self._unfinished += rest

    def end(self) -> None:
        self._end_line()

    def _end_line(self) -> None:
        line, self._unfinished = self._unfinished, bytearray()
        if len(line) < _LONGEST_LINE and isinstance(value := _parse(line), dict):
            self.read(value)


def _parse(line: bytearray) -> Any:
    try:
        return msgspec.json.decode(line)
    except (ValueError, RecursionError):
        pass
    try:
        # JavaScript cuts strings between the halves of a character. That costs the character, not the line.
        mended = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False)
        return msgspec.json.decode(mended.encode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def text_of(content: Any) -> str:
    """The text in a string or in a list of content blocks."""
    return "\n".join(map(_text_of_block, content)) if isinstance(content, list) else _text_of_block(content)


def _text_of_block(block: Any) -> str:
    match block:
        case str(text) | {"text": str(text)}:
            return text
        case {"type": str(kind)}:
            return f"[{kind}]"
    return ""


def string(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None
