"""`Terminal`: an interactive program. A message is typed at its prompt, and the answer is what it shows next."""

import os
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from importlib.util import find_spec
from typing import Any, ClassVar

from .program import Path, Program, words
from .prompts import TurnInput, as_json
from .transcript import Transcript


@dataclass(frozen=True)
class Terminal(Program):
    """`argv` is the program and its arguments. `ready` is a regular expression for its whole prompt.

    A message is typed only when the screen ends with that, which must be within `ready_timeout` of the start.

    The screen is 120 by 50, in Ghostty's emulator. The answer is the plain text shown before the next prompt.

    - Between turns: The program lives on, so the agent parks in its worker's memory, with no slot, and does not
      `continue_as_new`. Its tools work only during a turn. What it shows outside one is logged as `process.output`.
    - A message has control characters or several lines: The characters are left out, and the lines go as one bracketed
      paste. If the program takes no paste, the reply is an error and nothing is typed. So no message answers a
      permission prompt.
    - The program asks something that does not match `ready`: The log shows it, with a `process.warning` after 30 s.
      The turn lasts until a stop or the deadline.
    - A stop or an interruption: The program gets Ctrl-C, and is replaced if it is not at its prompt within `grace`.
    - There is no prompt within `ready_timeout`: At the start the agent fails, and says how the screen ends. Later it
      is as for a stop.
    - A takeover, a drain, or an exit with code 0: The program starts afresh, without its state, and a
      `process.warning` says so. A message whose turn was cut short is typed again.
    - Without `chat`: The input is typed, the answer is the result, and the program is stopped. Nothing tells it of
      `submit_result`: use `prompt=`.
    """

    argv: Sequence[Path]
    _: KW_ONLY
    ready: str | re.Pattern[str]
    ready_timeout: float | timedelta = 60.0

    _always_uses_mcp: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not find_spec("pyghostty"):
            raise ImportError("a Terminal needs the extra `terminal`: install relay-actors[terminal]")
        if not words(self.argv, "a Terminal's argv"):
            raise ValueError("a Terminal needs a program to run, as in Terminal(['sqlite3'], ready='sqlite> ')")
        try:
            always = any(map(re.compile(self.ready).fullmatch, ("", " ", "\n")))
        except re.error as error:
            raise ValueError(f"ready is a regular expression, and {self.ready!r} is not one: {error}") from None
        if always:
            raise ValueError(f"ready={self.ready!r} would match any screen: give the prompt, with re.escape if need be")
        if not self._ready_seconds > 0:
            raise ValueError(f"ready_timeout must be more than zero seconds, got {self.ready_timeout!r}")

    @property
    def _ready_seconds(self) -> float:
        timeout = self.ready_timeout
        return timeout.total_seconds() if isinstance(timeout, timedelta) else timeout

    def _environment(self) -> dict[str, str]:
        return {"TERM": "xterm-256color"} | super()._environment()

    def _argv(self, mcp_url: str, session: str | None) -> list[str]:
        return words(self.argv, "argv")

    def _stdin(self, turn: TurnInput, resuming: bool, interrupted: bool) -> str:
        return turn.input if isinstance(turn.input, str) else as_json(turn.input)

    def _transcript(self, **options: Any) -> Transcript:
        from .screen_transcript import ScreenTranscript  # Its emulator is an extra.

        return ScreenTranscript(os.path.basename(self.argv[0]), **options)
