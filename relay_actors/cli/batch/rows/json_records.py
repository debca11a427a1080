"""Splits JSON Lines, a JSON array or a run of indented objects into rows."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from .row import STOPPED, Row, Unreadable, quote
from .shape import InputShape
from .text_file import MAX_ROW, TextFile

_CHUNK = 1 << 16
_BETWEEN = re.compile(r"[\s,\ufeff]*")
_CUT_NUMBER = re.compile(r"\d(\.|[eE][-+]?)?\Z")
_SCANNER = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)  # only finds where a value ends


def parse_json(text: str) -> Any:
    """Fractions come as Decimals, so that none loses digits before its field's type is known."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        where = f"at {quote(rest)}" if (rest := text[error.pos : error.pos + 30].strip()) else "at its end"
        raise Unreadable(f"it is not valid JSON: {error.msg.removesuffix(' at')} {where}. Correct it.") from None
    except Unreadable:
        raise
    except (RecursionError, ValueError, ArithmeticError):
        raise Unreadable("its JSON is nested too deeply, or has too long a number. Simplify it.") from None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Unreadable(f"it has the key {quote(key)} twice. Remove one.")
    return value


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_unique)


def json_records(file: TextFile, head: str, shape: InputShape) -> Iterator[Row]:
    """`head` is the start of the file's text, stripped."""
    return _by_line(file) if _is_json_lines(file, head, shape) else _by_value(file, array=head.startswith("["))


def _is_json_lines(file: TextFile, head: str, shape: InputShape) -> bool:
    first, _, rest = head.partition("\n")
    if head.startswith("{"):
        indented = rest.lstrip().startswith(('"', "}")) or first.rstrip().endswith("[")
        return _is_json(first) or not indented
    if not head.startswith("["):
        return True
    # An array is the whole file, unless arrays are what the rows are.
    if not shape.untyped and "array" not in shape.kinds:
        return False
    return file.suffix in (".jsonl", ".ndjson") or (_is_json(first) and bool(rest))


def _row(file: TextFile, line: int, text: str) -> Row:
    if problem := file.encoding_problem(text):
        return Row(line, error=problem)
    try:
        return Row(line, parse_json(text))
    except Unreadable as error:
        return Row(line, error=str(error))


def _is_json(text: str) -> bool:
    try:
        parse_json(text)
    except Unreadable:
        return False
    return True


def _by_line(file: TextFile) -> Iterator[Row]:
    number = 0
    try:
        for number, line in enumerate(file.lines(), start=1):
            if text := line.strip().removeprefix("\ufeff").removesuffix(","):
                yield _row(file, number, text)
    except Unreadable as error:
        yield Row(number + 1, error=f"{error} {STOPPED}")


def _by_value(file: TextFile, *, array: bool) -> Iterator[Row]:
    """The elements of an array, or of several that were joined; or else objects one after another."""
    text, at, line, bracket, ended = "", 0, 1, "[" if array else None, False
    with file.open() as stream:
        while True:
            start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]  # it matches nothing too
            at, line = start, line + text.count("\n", at, start)
            if text[at : at + 1] == bracket:
                at, bracket = at + 1, "]" if bracket == "[" else "["
            elif end := _end_of_value(text, at, more=not ended or bracket == "]"):
                yield _row(file, line, text[at:end])
                at, line = end, line + text.count("\n", at, end)
            elif ended or len(text) - at >= MAX_ROW:
                break
            else:
                # Doubling keeps the repeated scans of one long value linear.
                chunk = stream.read(max(_CHUNK, len(text) - at))
                text, at, ended = text[at:] + chunk, 0, not chunk
    if at < len(text) or bracket == "]":
        why = _row(file, line, text[at:]).error if ended and at < len(text) else None
        yield Row(line, error=f"{why or 'the JSON is broken here, or has too long a row.'} {STOPPED}")


def _end_of_value(text: str, start: int, *, more: bool) -> int | None:
    """None unless a whole value is there. `more` says that the text is cut off, as a number at its end may be."""
    try:
        _, end = _SCANNER.raw_decode(text, start)
    except (ValueError, RecursionError):
        return None
    return None if more and _CUT_NUMBER.match(text, end - 1) else end
