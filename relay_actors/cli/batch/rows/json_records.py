"""Splits JSON Lines, a JSON array or a run of indented objects into rows."""

import json
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, TextIO

from .row import FileError, RawRow, Unreadable, quote
from .shape import InputShape
from .source import MAX_ROW, TextFile

_UNFINISHED = (
    "the JSON breaks off here, and nothing after it was read. Look for a missing bracket or quote, or export the "
    "file again."
)
_CHUNK = 1 << 16
# A whole string, or one that the chunk cuts short, or punctuation. No string of valid JSON spans lines.
_TOKEN = re.compile(r'"(?:[^"\\\n]++|\\.)*+(?:"|(?P<cut>\\?\Z))|[\[\]{},]')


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
        keys = [key for key, _ in pairs]
        raise Unreadable(f"it has the key {quote(max(value, key=keys.count))} twice. Remove one.")
    return value


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_unique)


def json_records(source: TextFile, head: str, shape: InputShape) -> Iterator[RawRow]:
    """`head` is the start of the file's text, stripped."""
    if head.startswith(("//", "/*", "#")):
        raise FileError(f"{source.name} starts with a comment, which JSON does not allow. Delete it.")
    by_line = _is_json_lines(source, head, shape)
    with source.open() as stream:
        for line, text in _lines(stream) if by_line else _elements(stream, in_array=head.startswith("[")):
            yield RawRow(line, problem=_UNFINISHED) if text is None else _record(source, line, text)


def _is_json_lines(source: TextFile, head: str, shape: InputShape) -> bool:
    first, _, rest = head.partition("\n")
    if head.startswith("{"):
        indented = rest.lstrip().startswith(('"', "}")) or first.rstrip().endswith("[")
        return _is_json(first) or not indented
    if not head.startswith("["):
        return True
    # An array is the whole file, unless arrays are what the rows are.
    if not shape.untyped and "array" not in shape.kinds:
        return False
    return source.suffix in (".jsonl", ".ndjson") or (_is_json(first) and bool(rest))


def _record(source: TextFile, line: int, text: str) -> RawRow:
    if problem := source.encoding_problem(text):
        return RawRow(line, problem=problem)
    try:
        return RawRow(line, parse_json(text))
    except Unreadable as error:
        return RawRow(line, problem=str(error))


def _is_json(text: str) -> bool:
    try:
        parse_json(text)
    except Unreadable:
        return False
    return True


def _lines(stream: TextIO) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(stream, start=1):
        if text := line.strip().removeprefix("\ufeff").removesuffix(","):
            yield number, text


def _elements(stream: TextIO, *, in_array: bool) -> Iterator[tuple[int, str | None]]:
    """Gives each value's line and text, or None for one that never ends.

    It goes by brackets alone, so a value with a syntax error spoils no other, as it would in a streaming parser.
    """
    top = 1 if in_array else 0
    text, scanned, line, depth = "", 0, 1, 0
    while len(text) < MAX_ROW and (chunk := stream.read(max(_CHUNK, len(text)))):
        text += chunk
        start, resume = 0, len(text)
        for token in _TOKEN.finditer(text, scanned):
            if token["cut"] is not None:
                resume = token.start()
                break
            mark = token[0]
            before, depth = depth, depth + (mark in ("[", "{")) - (mark in ("]", "}"))
            closes_value = before > top == depth
            if closes_value or (mark == "," and depth == top) or min(before, depth) < top:
                piece = text[start : token.end() if closes_value else token.start()]
                if piece.strip():
                    yield _first_line(piece, line), piece.strip()
                line += piece.count("\n")
                start = token.end()
        text, scanned = text[start:], resume - start
    if depth or text.strip():
        yield _first_line(text, line), None


def _first_line(piece: str, line: int) -> int:
    return line + piece.count("\n", 0, len(piece) - len(piece.lstrip()))
