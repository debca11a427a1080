"""`Command`: any program. Its input is JSON on stdin, and its stdout is text."""

import codecs
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from .program import Path, Program, words
from .prompts import TurnInput, as_json
from .transcript import Transcript


@dataclass(frozen=True)
class Command(Program):
    """`argv` is the program and its arguments. No shell sees them."""

    argv: Sequence[Path]

    _always_uses_mcp: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not words(self.argv, "a Command's argv"):
            raise ValueError("a Command needs a program to run, as in Command(['python', 'job.py'])")

    def _argv(self, mcp_url: str, session: str | None) -> list[str]:
        return words(self.argv, "argv")

    def _stdin(self, turn: TurnInput, resuming: bool, interrupted: bool) -> str:
        return as_json(turn.input) + "\n"

    def _transcript(self, **options: Any) -> Transcript:
        return _Stdout(model=os.path.basename(self.argv[0]), **options)


class _Stdout(Transcript):
    """Output that is too long for a payload is still read, so that the process can end, but gives no answer.

    Nor does output that is not UTF-8. Only the log shows that, with a mark for each byte that cannot be read.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._id, self._size = next(self._ids), 0
        self._output = bytearray()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def feed(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size <= self._max_bytes:
            self._output += chunk
            self.activity.delta("text.delta", self._id, self._decoder.decode(chunk))

    def end(self) -> None:
        if self._output:
            self.activity.text_completed(self._id, self._output.decode(errors="replace"))
        self.finished = True
        if self._size <= self._max_bytes:
            try:
                self.answer = self._output.decode()
            except UnicodeDecodeError as error:
                self.unreadable = f"its output is not UTF-8, at byte {error.start}: have it write UTF-8, or Base64"
