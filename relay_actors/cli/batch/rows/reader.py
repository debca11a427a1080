"""Picks a file's format, and converts its records to rows."""

import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from .conventions import Clue, Conventions
from .csv_lines import NO_DELIMITER
from .dates import DATE_ORDERS
from .json_records import json_records
from .layout import find_layout
from .row import FileError, RawRow, Row
from .scalars import ScalarReader, clues
from .shape import InputShape, Schema
from .source import TextFile, open_source
from .table import table_records
from .values import RowConverter

Records = Callable[[], Iterator[RawRow]]  # each call reads the file from its start


def read_rows(
    path: Path,
    schema: Schema,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> Iterator[Row]:
    """Streams the rows of a CSV, TSV, JSON Lines or JSON array file, converted by `schema` but not validated.

    A bad row comes with its `error`. A file that cannot be read at all raises `FileError` in place of the first row.
    """
    delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
    _check_options(delimiter, decimal, date_order)
    shape = InputShape(schema)
    try:
        with open_source(path, encoding) as source:
            records, points = _open_format(source, shape, delimiter)
            conventions = Conventions({"decimal": decimal, "date-order": date_order}, lambda: _survey(records, shape))
            scalars = ScalarReader(conventions, points=points)
            for number, record in enumerate(records(), start=1):
                yield _row(number, record, shape, RowConverter(scalars.read))
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror or error}.") from error
    except UnicodeError as error:  # a codec's complaint about the whole stream, such as a missing byte-order mark
        raise FileError(f"cannot read {path}: {error}. Check --encoding.") from error


def _check_options(delimiter: str | None, decimal: str | None, date_order: str | None) -> None:
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise FileError(f"--delimiter takes one character, such as ';', or the word tab; got {delimiter!r}.")
    if decimal not in (None, ".", ","):
        raise FileError(f"--decimal takes '.' or ','; got {decimal!r}.")
    if date_order not in (None, *DATE_ORDERS):
        raise FileError(f"--date-order takes {', '.join(DATE_ORDERS)}; got {date_order!r}.")


def _open_format(source: TextFile, shape: InputShape, delimiter: str | None) -> tuple[Records, bool]:
    """Also tells whether the format's home is the decimal point."""
    with source.open() as stream:
        head = stream.read(1 << 20).strip()
    if not head:
        raise FileError(f"{source.name} is empty. If it is an export, run the export again.")
    if not delimiter and _is_json(source.suffix, head, shape):
        return functools.partial(json_records, source, head, shape), True
    layout = find_layout(source, shape, delimiter)
    return functools.partial(table_records, source, layout), layout.delimiter in (",", NO_DELIMITER)


def _is_json(suffix: str, head: str, shape: InputShape) -> bool:
    if suffix in (".csv", ".tsv") or (suffix == ".txt" and shape.kinds == {"string"}):
        return False
    return suffix in (".json", ".jsonl", ".ndjson") or head.startswith(("{", "["))


def _row(number: int, record: RawRow, shape: InputShape, converter: RowConverter) -> Row:
    try:
        value = None if record.problem else converter.convert(record.value, shape)
        problem = record.problem or " Also, ".join(converter.problems[:5])
    except RecursionError:
        problem = "it is nested too deeply. Simplify it."
    if problem:
        return Row(number, record.line, error=f"row {number} (line {record.line}): {problem}")
    return Row(number, record.line, value)


def _survey(records: Records, shape: InputShape) -> set[Clue]:
    found: set[Clue] = set()
    surveyor = RowConverter(lambda text, field, column: found.update(clues(text, field, column)))
    for record in records():
        with suppress(RecursionError):
            surveyor.convert(record.value, shape)
        surveyor.problems.clear()
    return found
