"""Finds the value in a model's text, in one pass."""

import json
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from relay_actors import InvalidPayload, Issue, Schema
from relay_actors.llm.parsing.builder import Builder, Guide
from relay_actors.llm.parsing.checker import Checker
from relay_actors.llm.parsing.coercion import coerce
from relay_actors.llm.parsing.literals import exact_json
from relay_actors.llm.parsing.shapes import ANYTHING, SchemaShape

_END_OF_PROSE = re.compile(r"[{\[\n]")
_NOT_BLANK = re.compile(r"[^ \t\r]")


@dataclass(frozen=True, slots=True, kw_only=True)
class Parsed:
    """What a text held. Use the value only if there are no `errors`; being cut off is one."""

    value: Any
    """Plain JSON data, as far as it could be read."""
    complete: bool
    """Whether the value was written to its end."""
    repairs: tuple[Issue, ...] = ()
    errors: tuple[Issue, ...] = ()
    typed: Any = None
    """`value` as the schema's type, if there are no errors."""
    json: str = field(default="", repr=False, compare=False)
    """`value` as JSON text, if it is complete, with every digit of the numbers that `value` rounds to floats."""


class StreamParser:
    """A lenient JSON parser that takes its text in pieces, and gives the same answer however it is split.

    With `schema`, a type or a JSON Schema, it checks members as they close and picks the value that fits.
    Two different values that fit are an error.

    With a schema it picks the value that fits, and if none does, the likeliest, with its errors. Without one it picks
    an object or an array, and `[1]` or `{}` inside a sentence gives way to any other. A string or number counts only
    on a line of its own.

    Two different values that fit are an error, as in `The format is {"score": 0}. My answer: {"score": 80}`. So is a
    value that fits and is followed by one that is cut off, or by a faulty object with some of the same keys. In a
    conversation the error goes back to the model.

    A value is converted only if the schema does not take it as it is, and only if nothing is lost.

    - A number or an integer. Converted: `"12"`, `"1.5e2"`, `12.0`. Left as an error: `"12abc"`, `"2024-01-05"`,
      `"1,000"`, `"007"`, more digits than a float holds.
    - A boolean or null. Converted: `"true"`, `"False"`, `"null"`, `"None"`. Left as an error: `"1"`, `"yes"`.
    - An object or an array. Converted: A string that holds exactly one, at any depth and stringified up to three
      times. Left as an error: One that is cut off, or has text after it.
    - A string. Left as an error: `12`.

    In a tagged union the tag decides, wherever it stands. Members that the schema does not describe are left alone.

    A snapshot copies the containers that are still open, so its cost grows with their length.
    """

    _strict = True

    def __init__(self, schema: Any = None) -> None:
        self._schema: Schema[Any] | None = None if schema is None else Schema.of(schema)
        self._shape = ANYTHING if self._schema is None else _shape_of(self._schema)
        self._unread = ""
        self._builder: Builder | None = self._new_builder()
        self._in_sentence = False
        self._best: tuple[tuple[bool, ...], Builder, Parsed] | None = None
        self._settled = False  # A value fits. The rest of the text is read only to see that it has no rival.
        self._done = self._closed = False

    def feed(self, text: str) -> None:
        """Read more of the text. It may be split anywhere."""
        if self._closed:
            raise ValueError("the parser is closed")
        text, at = self._unread + text, 0
        while at < len(text) and not self._done:
            if self._builder is None:
                at = self._skip_prose(text, at)
            elif self._builder.ended:
                at = self._after_scalar(self._builder, text, at)
            else:
                at = self._builder.lexer.scan(text, at)
                if not self._builder.ended:
                    break
                if self._builder.kind != "scalar":
                    self._consider(self._builder)
        self._unread = "" if self._done else text[at:]

    def snapshot(self) -> Any:
        """The value so far, with an unfinished string but no unfinished number. Treat it as read-only."""
        builder = self._current()
        return builder.snapshot() if builder else None

    def locked(self) -> Any:
        """The members that have closed and passed their checks. It stops growing at the first fault."""
        builder = self._current()
        return builder.locked() if builder else None

    def faults(self) -> list[Issue]:
        """What is already wrong with the value being read, whatever follows."""
        builder = self._current()
        return builder.faults() if builder else []

    def close(self, *, cut_off: bool = False) -> Parsed:
        """End the text. `cut_off` matters only to a bare number, the one value that does not show its own end."""
        self._closed = True
        if builder := self._builder:
            if builder.kind is None and not cut_off:
                builder.lexer.flush_word()
            self._consider(builder)
        if self._best is None:
            return Parsed(value=None, complete=False, errors=(Issue("$", "holds no JSON value"),))
        return self._best[2]

    def _new_builder(self) -> Builder:
        return Builder(Guide() if self._schema is None else Checker(self._shape))

    def _current(self) -> Builder | None:
        if self._builder and not self._settled and (self._builder.kind or self._builder.lexer.in_string):
            return self._builder
        return self._best[1] if self._best else None

    def _skip_prose(self, text: str, at: int) -> int:
        found = _END_OF_PROSE.search(text, at)
        if found is None:
            return len(text)
        self._builder, self._in_sentence = self._new_builder(), found[0] != "\n"
        return found.start()

    def _after_scalar(self, builder: Builder, text: str, at: int) -> int:
        """A scalar counts only on a line of its own: "1. First" is prose."""
        found = _NOT_BLANK.search(text, at)
        if found is None:
            return len(text)
        builder.prose = found[0] not in "\n`/"
        self._consider(builder)
        return found.start()

    def _consider(self, builder: Builder) -> None:
        self._builder = None
        if builder.prose or not (builder.kind or builder.lexer.in_string):
            return
        parsed = self._judge(builder)
        if self._schema is not None:
            likely = builder.kind in self._shape.kinds or not parsed.errors
        elif self._in_sentence:  # "see [1]" and "use {}" give way to a later value.
            likely = builder.kind == "object" and (bool(parsed.value) or not parsed.complete)
        else:
            likely = builder.kind in ("object", "array")
        if self._best and self._settled:
            rank, chosen, first = self._best
            if likely and (
                _rivals(first, parsed) or (not parsed.errors and chosen.long_numbers != builder.long_numbers)
            ):
                other = json.dumps(parsed.value)[:200]
                error = Issue("$", f"is followed by a different value, {other}: write only the one that you mean")
                self._best, self._done = (rank, chosen, replace(first, errors=(error,), typed=None)), True
            return
        rank = (likely, not parsed.errors, not builder.faults())
        if self._best is None or rank > self._best[0]:
            self._best = (rank, builder, parsed)
        self._settled = likely and not parsed.errors
        self._done = self._settled and not self._strict

    def _judge(self, builder: Builder) -> Parsed:
        value, repairs, typed, text = builder.snapshot(), builder.repairs, None, ""
        long_numbers = builder.long_numbers if self._strict else {}
        if not builder.complete:
            errors = [*builder.faults(), Issue(builder.path(), "was cut off before its end")]
        elif builder.syntax_errors:
            errors = builder.faults()
        else:
            typed, errors = self._validate(value, text := exact_json(value, long_numbers))
            if errors and json.dumps(converted := coerce(value, self._shape)) != json.dumps(value):
                value, repairs = converted, [*repairs, Issue("$", "converted members of a union")]
                typed, errors = self._validate(value, text := exact_json(value, long_numbers))
        return Parsed(
            value=value, complete=builder.complete, repairs=tuple(repairs), errors=tuple(errors), typed=typed, json=text
        )

    def _validate(self, value: Any, text: str) -> tuple[Any, list[Issue]]:
        if self._schema is None:
            return value, []
        try:
            return self._schema.decode(text.encode()), []
        except InvalidPayload as error:
            return None, list(error.issues) or [Issue("$", str(error))]


def _rivals(first: Parsed, later: Parsed) -> bool:
    """Whether `later` may be what was meant. An answer that is faulty or cut off must not lose to an example."""
    if not later.errors:
        return bool(later.value != first.value)
    if isinstance(first.value, dict) and isinstance(later.value, dict) and first.value.keys() & later.value.keys():
        return True
    return not later.complete


class ArgumentParser(StreamParser):
    """Adds what a conversation needs to route and stop a stream.

    Unless it is `strict`, it takes the first value that fits, and rounds its numbers to floats.
    """

    def __init__(self, schema: Any, *, strict: bool = True) -> None:
        super().__init__(schema)
        self._strict = strict

    @property
    def in_string(self) -> bool:
        return not self._settled and self._builder is not None and self._builder.lexer.in_string

    @property
    def finished(self) -> bool:
        """Whether a likely value has closed, valid or not, so that more text would not be part of it."""
        return self._settled or (self._best is not None and self._best[0][0] and not self._reading)

    @property
    def hopeless(self) -> bool:
        return self._reading and bool(self.faults())

    @property
    def locks(self) -> int:
        """A count that rises whenever a member closes."""
        builder = self._current()
        return builder.stored if builder else 0

    @property
    def _reading(self) -> bool:
        builder = self._builder
        return not self._settled and builder is not None and builder.kind is not None and not builder.ended


@lru_cache(maxsize=1024)
def _shape_of(schema: Schema[Any]) -> SchemaShape:
    return SchemaShape.of(schema.json_schema)


def parse_lenient(text: str, schema: Any = None) -> Parsed:
    """Read the JSON value in a model's text. Whatever the text is, this does not raise."""
    parser = StreamParser(schema)
    parser.feed(text)
    return parser.close()
