"""Builds one value from tokens, mending what has a single reading and reporting the rest."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from relay_actors import Issue
from relay_actors.llm.parsing.lexer import Lexer
from relay_actors.llm.parsing.literals import lost_digits, read_literal
from relay_actors.llm.parsing.paths import Key, path_of

MAX_DEPTH = 128
MAX_NOTES = 100  # Of each kind. Every note holds a path, so without a cap the cost would not be linear.

_BARE_KEY = re.compile(r"[\w$.-]+")


class Guide:
    """Follows a value as it is built, and says what is wrong with it. This one accepts everything."""

    def enter(self, key: Key | None, kind: str) -> str | None:
        """An object or an array opens under `key`, which is None at the root."""
        return None

    def scalar(self, key: Key | None, value: Any) -> tuple[Any, str | None]:
        """The value to store in place of `value`, and its fault."""
        return value, None

    def leave(self, container: Any) -> tuple[Key | None, str] | None:
        """The innermost container closes. A fault comes with the member it is about, if any."""
        return None

    def longest_string(self, key: Key | None) -> float:
        return float("inf")


class _Expect(Enum):
    KEY = auto()
    COLON = auto()
    VALUE = auto()
    COMMA = auto()


@dataclass(slots=True)
class _Frame:
    container: Any
    closer: str
    expect: _Expect
    key: Key | None


class Builder:
    """Reads one candidate value. It gives up, with `prose` set, if the text never looked like JSON."""

    def __init__(self, guide: Guide) -> None:
        self.lexer = Lexer(self)
        self.ended = self.complete = self.prose = False
        self.kind: str | None = None  # "object", "array" or "scalar", once known
        self.repairs: list[Issue] = []
        self.syntax_errors: list[Issue] = []
        self.mismatches: list[Issue] = []
        self.long_numbers: dict[tuple[Key, ...], str] = {}
        self.stored = 0
        self._guide = guide
        self._stack: list[_Frame] = []
        self._value: Any = None
        self._last_sound: Any = None
        self._last_repair = ("", 0)
        self._looks_like_json = False
        self._after_comma = False
        self._too_deep = 0

    @property
    def in_json(self) -> bool:
        return bool(self._stack) and (self._looks_like_json or self.kind == "object")

    @property
    def after_colon(self) -> bool:
        return bool(self._stack) and self._stack[-1].closer == "}" and self._expects_value()

    def snapshot(self) -> Any:
        if self.lexer.in_string and self._expects_value():
            return self._assemble(self.lexer.open_string())
        return self._assemble()

    def locked(self) -> Any:
        return self._last_sound if self.syntax_errors or self.mismatches else self._assemble()

    def faults(self) -> list[Issue]:
        """What no further text can put right."""
        faults = self.syntax_errors + self.mismatches
        if self.lexer.in_string and self._expects_value():
            longest = self._guide.longest_string(self._key())
            if self.lexer.string_length > longest:
                faults.append(Issue(self.path(), f"is too long: at most {longest} characters fit here"))
        return faults

    def path(self, *more: Key | None) -> str:
        return path_of(key for key in (*(frame.key for frame in self._stack), *more) if key is not None)

    def mark(self, mark: str) -> bool:
        if self._too_deep:
            self._too_deep += (mark in "{[") - (mark in "}]")
        elif mark in "{[":
            self._open(mark)
            return not self.prose
        elif not self._stack:
            self.ended = self.prose = True
        elif mark == ",":
            self._comma(self._stack[-1])
        elif mark == ":":
            self._colon(self._stack[-1])
        else:
            self._close(mark)
        return True

    def string(self, text: str) -> None:
        if self._too_deep:
            return
        if self._begin_token() is _Expect.KEY:
            self._name(text)
            self._looks_like_json = True
        elif not self.ended:
            self._scalar(text)

    def word(self, text: str) -> None:
        if self._too_deep:
            return
        if text.startswith("```"):  # The fence closed before the value did.
            self.ended, self.prose = True, not self._looks_like_json
        elif self._begin_token() is _Expect.KEY:
            self._name(text)
            if _BARE_KEY.fullmatch(text):
                self.repair("read a key without quotes")
            else:
                self._error("is not a key: put it in double quotes")
        elif not self.ended:
            self._literal(text)

    def raw_control(self) -> None:
        if self._stack:
            self.repair("kept an unescaped control character")
        else:  # A quotation mark in prose must not swallow the lines below it.
            self.ended = self.prose = True

    def repair(self, message: str) -> None:
        if len(self.repairs) < MAX_NOTES and self._last_repair != (message, self.stored):
            self._last_repair = (message, self.stored)
            self.repairs.append(Issue(self.path(), message))

    def _begin_token(self) -> _Expect:
        """Get past a missing comma or colon, and say whether a key or a value comes now."""
        if not self._stack:
            return _Expect.VALUE
        frame = self._stack[-1]
        if frame.expect is _Expect.COMMA:
            self._advance(frame)
            self.repair("added a missing comma")
        elif frame.expect is _Expect.COLON:
            self._error("needs a colon after its key")
            frame.expect = _Expect.VALUE
        self._after_comma = False
        return frame.expect

    def _name(self, key: str) -> None:
        frame = self._stack[-1]
        frame.key, frame.expect = key, _Expect.COLON

    def _literal(self, word: str) -> None:
        try:
            value, repair = read_literal(word)
        except ValueError:
            self._looks_like_json = bool(self._stack)
            self._error("is not a JSON value; a string needs double quotes")
            if not self.ended:
                self._store(word)
        else:
            if repair:
                self.repair(repair)
            if digits := lost_digits(word, value):
                self.long_numbers[tuple(frame.key for frame in self._stack if frame.key is not None)] = digits
            self._scalar(value)

    def _scalar(self, written: Any) -> None:
        value, fault = self._guide.scalar(self._key(), written)
        if fault:
            self._note(self.mismatches, fault)
        elif value is not written:
            self.repair("converted to the type that the schema asks for")
        self.kind = self.kind or "scalar"
        self._store(value)

    def _store(self, value: Any) -> None:
        self._looks_like_json = True
        self.stored += 1
        if not self._stack:
            self._value, self.ended, self.complete = value, True, True
            return
        frame = self._stack[-1]
        if frame.closer == "]":
            frame.container.append(value)
        else:
            frame.container[frame.key] = value
        frame.key, frame.expect = None, _Expect.COMMA

    def _open(self, mark: str) -> None:
        if self._begin_token() is _Expect.KEY:
            self._error("has a value without a key")
            self._name("")
        if self.ended:
            return
        if len(self._stack) == MAX_DEPTH:
            self._looks_like_json = True
            self._error(f"is nested more than {MAX_DEPTH} deep")
            self._store(None)
            self._too_deep = 1
            return
        kind = "object" if mark == "{" else "array"
        self.kind = self.kind or kind
        if fault := self._guide.enter(self._key(), kind):
            self._note(self.mismatches, fault)
        self._stack.append(_Frame({}, "}", _Expect.KEY, None) if mark == "{" else _Frame([], "]", _Expect.VALUE, 0))

    def _close(self, mark: str) -> None:
        frame = self._stack[-1]
        if frame.closer == "}" and frame.key is not None:
            self._error("has no value")
        frame.key = None
        if mark != frame.closer:
            self._error(f"must end with {frame.closer}, not {mark}")
        elif self._after_comma:
            self.repair("dropped an extra comma")
        if self.ended:
            return
        if fault := self._guide.leave(frame.container):
            self._note(self.mismatches, fault[1], fault[0])
        self._after_comma = False
        self._stack.pop()
        self._store(frame.container)

    def _comma(self, frame: _Frame) -> None:
        if frame.closer == "}" and frame.key is not None:
            self._error("has no value")
        elif frame.expect is not _Expect.COMMA:
            self.repair("dropped an extra comma")
        self._advance(frame)
        self._after_comma = True

    def _colon(self, frame: _Frame) -> None:
        if frame.expect is _Expect.COLON:
            frame.expect, self._looks_like_json = _Expect.VALUE, True
        else:
            self._error("has a stray colon")

    def _advance(self, frame: _Frame) -> None:
        frame.key, frame.expect = (len(frame.container), _Expect.VALUE) if frame.closer == "]" else (None, _Expect.KEY)

    def _error(self, message: str) -> None:
        # Once it looks like JSON it is read to its end, or a piece of it would be mistaken for the next candidate.
        if self._looks_like_json:
            self._note(self.syntax_errors, message)
        else:
            self.ended = self.prose = True

    def _note(self, notes: list[Issue], message: str, member: Key | None = None) -> None:
        if not (self.syntax_errors or self.mismatches):
            self._last_sound = self._assemble()
        if len(notes) < MAX_NOTES:
            notes.append(Issue(self.path(member), message))

    def _key(self) -> Key | None:
        return self._stack[-1].key if self._stack else None

    def _expects_value(self) -> bool:
        return not self._stack or self._stack[-1].expect is _Expect.VALUE

    def _assemble(self, *innermost: Any) -> Any:
        """The value so far. Only the containers still open are copied, which keeps frequent snapshots cheap."""
        for frame in reversed(self._stack):
            if frame.closer == "]":
                innermost = ([*frame.container, *innermost],)
            else:
                innermost = (frame.container | ({frame.key: innermost[0]} if innermost else {}),)
        return innermost[0] if innermost else self._value
