"""`Screen`: what a program has drawn on its terminal, as plain text. No I/O: bytes go in, and text comes out."""

import re
from collections.abc import Callable
from itertools import islice, takewhile

from pyghostty import Terminal as Emulator  # type: ignore[import-untyped]

COLUMNS, ROWS = 120, 50

# The emulator keeps only a few hundred rows that have scrolled off, so they are taken from it well before that.
_FED_AT_ONCE, _ROWS_TAKEN_AT = 128, 32
_ERASE_SCROLLBACK = b"\x1b[3J"
_BRACKETED_PASTE = 2004
_VISIBLE = re.compile(r"\S")


class Screen:
    """It tells what was shown since the last `mark`, up to about `most` characters; beyond that it has `overflowed`.

    `ready` is the program's prompt. `reply` gets the terminal's answers to queries, such as for the cursor's place.
    """

    def __init__(self, ready: re.Pattern[str], most: int, reply: Callable[[bytes], None]) -> None:
        self._ready, self._most = ready, most
        self._emulator = Emulator(COLUMNS, ROWS)
        self._emulator.on_reply(reply)
        self.mark()

    @property
    def takes_pastes(self) -> bool:
        """Whether the program has asked to be told a paste from typing."""
        return bool(self._emulator.mode(_BRACKETED_PASTE))

    def feed(self, chunk: bytes) -> None:
        self._fed = True
        for start in range(0, len(chunk), _FED_AT_ONCE):
            piece = chunk[start : start + _FED_AT_ONCE]
            if self._scrolled_rows() >= _ROWS_TAKEN_AT:
                if (used := self._emulator.feed_until_ground(piece)) is None:  # Not amid an escape sequence.
                    continue
                self._take_scrollback()
                piece = piece[used:]
            self._emulator.feed(piece)

    def mark(self, typed: str | None = None) -> None:
        """Begin afresh. After something is `typed`, the prompt that stands there now no longer counts."""
        self._before: str = self._emulator.contents()
        self._typed, self._place = typed, self._cursor()
        self._scrolled_off, self._fed, self.overflowed = "", False, False

    def shown(self) -> str:
        """What is new, without the echo of what was typed."""
        return _without_echo(self._new_text(), self._typed or "").removeprefix(" ").lstrip("\n")

    def answer(self) -> str | None:
        """What was shown before the prompt, or None unless the screen ends with a prompt that counts."""
        shown, text = self.shown(), self._emulator.contents()
        # A program that clears its screen may come back to just what it had.
        is_redrawn = self._fed and not self._new_text() and self._cursor() == self._place
        if (self._typed is not None and not shown and not is_redrawn) or (start := self._prompt_in(text)) is None:
            return None
        return shown[: max(0, len(shown) - len(text[start:]))].rstrip()

    def last_lines(self) -> str:
        text: str = self._emulator.contents()
        return text[-200:]

    def _prompt_in(self, text: str) -> int | None:
        """The emulator drops the space or the newline that a prompt may end with."""
        for ended in (text, text + " ", text + "\n"):
            start = max(0, len(text) - COLUMNS * ROWS)
            while start < len(ended) and (found := self._ready.search(ended, start)):
                if self._ready.fullmatch(ended, found.start()):
                    return found.start()
                start = found.start() + 1
        return None

    def _new_text(self) -> str:
        text: str = self._scrolled_off + self._emulator.contents()
        return text[unchanged_length(self._before, text) :]

    def _take_scrollback(self) -> None:
        whole = self._emulator.contents()
        self._emulator.feed(_ERASE_SCROLLBACK)
        rest = self._emulator.contents()
        self.overflowed |= len(self._scrolled_off) > len(self._before) + self._most
        if not self.overflowed:
            self._scrolled_off += whole[: -len(rest)] if rest else whole and whole + "\n"

    def _scrolled_rows(self) -> int:
        return int(self._emulator.get("scrollback_rows", "size_t"))

    def _cursor(self) -> tuple[int, int]:
        column, row = self._emulator.cursor
        return column, row + self._scrolled_rows()


def unchanged_length(old: str, new: str) -> int:
    """How much of `new` was in `old`: all of that, or else the lines before the first that was drawn over."""
    if new.startswith(old):
        return len(old)
    same = takewhile(lambda pair: pair[0] == pair[1], zip(old.splitlines(True), new.splitlines(True), strict=False))
    return sum(len(line) for line, _ in same)


def _without_echo(text: str, typed: str) -> str:
    """Spacing does not count, since a program may wrap or indent what it echoes."""
    echo, visible = "".join(typed.split()), "".join(text.split()) if typed else ""
    if not echo:
        return text
    if echo.startswith(visible):
        return ""
    if not visible.startswith(echo):
        return text
    return text[next(islice(_VISIBLE.finditer(text), len(echo) - 1, None)).end() :]
