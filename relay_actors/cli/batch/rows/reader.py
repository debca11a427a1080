"""Picks a file's format, and converts its records to rows."""

import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from .conventions import Clue, Conventions
from .csv_rows import NO_DELIMITER
from .json_records import json_records
from .layout import find_layout
from .row import FileError, ReadOptions, Row
from .scalars import ScalarReader, clues
from .shape import InputShape, Schema
from .table import table_records
from .text_file import TextFile, open_text
from .values import RowConverter

Records = Callable[[], Iterator[Row]]  # each call reads the file from its start


def read_rows(path: Path, schema: Schema, options: ReadOptions) -> Iterator[Row]:
    """Streams the rows of a CSV, TSV, JSON Lines or JSON array file, converted by `schema` but not validated.

    A bad row comes with its `error`. A file that cannot be read at all raises `FileError` in place of the first row.
    """
    shape = InputShape(schema)
    try:
        with open_text(path, options.encoding) as file:
            records, points = _open_format(file, shape, options)
            conventions = Conventions(options.decimal, options.date_order, lambda: _survey(records, shape, options))
            scalars = ScalarReader(conventions, points=points)
            for record in records():
                yield record if record.error else _converted(record, shape, RowConverter(scalars.read, options.ignore))
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}.") from error
    except UnicodeError as error:  # a codec's complaint about the whole stream, such as a missing byte-order mark
        raise FileError(f"cannot read {path}: {error}. Check --encoding.") from error


def _open_format(file: TextFile, shape: InputShape, options: ReadOptions) -> tuple[Records, bool]:
    """Also tells whether the format's home is the decimal point."""
    with file.open() as stream:
        head = stream.read(1 << 20)
    if not (start := head.strip()):
        raise FileError(f"{file.name} is empty. If it is an export, run the export again.")
    if not options.delimiter and _is_json(file.suffix, start, shape):
        if start.startswith(("//", "/*", "#", "```")):
            raise FileError(f"{file.name} starts with a comment or a code fence, which JSON does not allow. Delete it.")
        if options.header_line is not None:
            raise FileError(f"{file.name} is JSON, and --header-line is for tables.")
        return functools.partial(json_records, file, start, shape), True
    layout = find_layout(file, head, shape, options)
    return functools.partial(table_records, file, layout, shape), layout.delimiter in (",", NO_DELIMITER)


def _is_json(suffix: str, head: str, shape: InputShape) -> bool:
    if suffix in (".csv", ".tsv") or (suffix == ".txt" and shape.kinds == {"string"}):
        return False
    return suffix in (".json", ".jsonl", ".ndjson") or head.startswith(("{", "["))


def _converted(record: Row, shape: InputShape, converter: RowConverter) -> Row:
    try:
        value = converter.convert(record.value, shape)
    except RecursionError:
        return Row(record.line, error="it is nested too deeply. Simplify it.")
    return Row(record.line, value, " Also, ".join(converter.problems[:5]) or None)


def _survey(records: Records, shape: InputShape, options: ReadOptions) -> set[Clue]:
    found: set[Clue] = set()
    surveyor = RowConverter(lambda text, field, column: found.update(clues(text, field, column)), options.ignore)
    for record in records():
        with suppress(RecursionError):
            surveyor.convert(record.value, shape)
        surveyor.problems.clear()
    return found
