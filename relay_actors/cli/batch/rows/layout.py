"""Finds a table's delimiter and its header, from the start of the file.

`csv.Sniffer` would fail on a title line, on one column and on a ragged row, and it does not know the input's fields.
"""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from io import StringIO
from itertools import islice

from .columns import FieldPath, field_path, map_columns
from .csv_rows import NO_DELIMITER, CsvRow, split_rows
from .dates import date_readings
from .numbers import number_readings
from .row import FileError, ReadOptions, quote
from .scalars import is_value
from .shape import InputShape
from .text_file import TextFile

logger = logging.getLogger("relay_actors")

_DELIMITERS = ("\t", ";", ",", "|")  # on a tie, the rarer in text
_SAMPLE = 100  # rows
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_NAME = re.compile(r"[^\W\d][\w ]{0,40}")
_NOT_A_WORD = re.compile(r"[\d@]|://")  # as in a number, a date, a code or an address


@dataclass(frozen=True, slots=True)
class Layout:
    """How to read a table's rows."""

    delimiter: str
    header: CsvRow  # of a file that has none: line 0, with one column that has no name
    paths: dict[int, FieldPath]  # by column; the empty path stands for the whole input
    trailing_delimiter: bool = False  # after each row, though not after the header
    quoted: bool = True


def find_layout(file: TextFile, head: str, shape: InputShape, options: ReadOptions) -> Layout:
    """`head` is the start of the file's text."""
    text, delimiter, given = StringIO(head).readlines(), options.delimiter, options.header_line
    if hint := _EXCEL_HINT.fullmatch(text[0]):
        delimiter, text[0] = delimiter or hint[1], "\n"
    if given:
        text = ["\n" if line < given else each for line, each in enumerate(text, start=1)]
    samples = {
        candidate: [row for row in islice(split_rows(text, candidate), _SAMPLE) if row.cells]
        for candidate in ([delimiter] if delimiter else _DELIMITERS)
    }
    samples = {candidate: rows for candidate, rows in samples.items() if rows}
    if not shape.untyped and "object" not in shape.kinds:
        return _single_values(file, shape, text, samples, given)
    if given == 0:
        raise FileError("--header-line 0 is for an input that is a single value. Add a header that names the fields.")
    if not samples or not "".join(text).strip("".join(_DELIMITERS) + ' "\n'):
        raise FileError(f"{file.name} has no header: its rows are empty, or a quote in them is not closed.")

    found, header = _by_names(samples, shape) or _by_widths(samples)
    header = samples[found][0] if given else header
    if problem := file.encoding_problem(" ".join(header.cells)):  # Its column would be dropped, or get a garbled key.
        raise FileError(f"{file.name}, line {header.line}: {problem}")
    paths = map_columns(file.name, header, shape, options.ignore)
    if not given and (doubt := _doubt(header, samples[found], shape)):
        raise FileError(f"{file.name}: {doubt} If line {header.line} is the header, pass --header-line {header.line}.")
    width = len(header.cells)
    below = [row.cells for row in samples[found] if row.line > header.line]
    trailing = 2 * sum(cells[width:] == [""] for cells in below) > max(len(below), 2)
    if width == 1 and not delimiter:
        return Layout(NO_DELIMITER, header, paths)
    return Layout(found, header, paths, trailing)


def _by_names(samples: dict[str, list[CsvRow]], shape: InputShape) -> tuple[str, CsvRow] | None:
    """The first row that names the most fields."""

    def rank(candidate: tuple[str, CsvRow]) -> tuple[int, int, int]:
        _, row = candidate
        return _fields_in(row, shape), min(row.filled, 2), -row.line

    best = max(((delimiter, row) for delimiter, rows in samples.items() for row in rows), key=rank)
    return best if rank(best)[0] else None


def _by_widths(samples: dict[str, list[CsvRow]]) -> tuple[str, CsvRow]:
    """With no names to look for: the delimiter that gives the most rows one width, and the first row that fills it."""

    def rank(delimiter: str) -> tuple[bool, int, int]:
        width, count = _usual_width(samples[delimiter])
        return width > 1, count, width

    delimiter = max(samples, key=rank)
    rows = samples[delimiter]
    width, _ = _usual_width(rows)
    # One column whose values all hold a comma, or a title above a table? A table would go on with its header.
    lone_name = len(rows[0].cells) == 1 and not any(row.filled > 1 and _looks_like_names(row) for row in rows)
    if width == 1 or lone_name:
        return delimiter, rows[0]
    used = max(index for row in rows for index, cell in enumerate(row.cells[:width]) if cell or index == 0)

    def fills(row: CsvRow) -> bool:
        is_short_note = len(row.cells) <= used and not _looks_like_names(row)
        return any(row.cells[used:]) or (2 * row.filled > used + 1 and not is_short_note)

    return delimiter, next(filter(fills, rows), rows[0])


def _doubt(header: CsvRow, rows: list[CsvRow], shape: InputShape) -> str | None:
    """The header and all above it are skipped, so none of that may be data."""
    above = [row for row in rows if row.line < header.line]
    full = [row for row in above if row.filled >= header.filled]
    if headers := [row for row in above[:-1] if _fields_in(row, shape)]:
        return f"line {headers[0].line} names fields too. If two exports were joined, map each by itself."
    if len(full) > 1 or (full and full[0].line == header.line - 1):
        return f"line {full[0].line} may be a row, and is above the header. Rows belong under it."
    if _fields_in(header, shape):
        return None
    values = (cell for cell in header.cells if number_readings(cell) or date_readings(cell, short_years=True))
    if value := next(values, None):
        return f"{quote(value)} looks like a value and not a column's name. A table needs a header."
    below = [row.cells for row in rows if row.line > header.line]
    if not any(_heads_values(name, index, below) for index, name in enumerate(header.cells)):
        return f"{quote(', '.join(header.cells))} can be names or a row of words. A table needs a header."
    return None


def _heads_values(name: str, column: int, below: list[list[str]]) -> bool:
    """Whether `name` is a word, and nothing under it is."""
    cells = [cell for cells in below for cell in cells[column : column + 1] if cell]
    return bool(name and cells) and not _NOT_A_WORD.search(name) and all(map(_NOT_A_WORD.search, cells))


def _fields_in(row: CsvRow, shape: InputShape) -> int:
    return len({path for cell in row.cells if (path := field_path(cell, shape))})


def _usual_width(rows: list[CsvRow]) -> tuple[int, int]:
    return max(Counter(len(row.cells) for row in rows).items(), key=lambda pair: (pair[1], pair[0]))


def _looks_like_names(row: CsvRow) -> bool:
    return all(_NAME.fullmatch(cell) for cell in row.cells if cell)


def _single_values(
    file: TextFile, shape: InputShape, text: list[str], samples: dict[str, list[CsvRow]], given: int | None
) -> Layout:
    """The input is not an object, so the file is one column, perhaps under a header."""
    is_table = file.suffix in (".csv", ".tsv")
    for rows in samples.values():
        columns = rows[0]
        regular = len(rows) > 2 and all(len(row.cells) == len(columns.cells) for row in rows)
        if columns.filled > 1 and _looks_like_names(columns) and (is_table or (regular and file.suffix != ".txt")):
            raise FileError(
                f"{file.name} has {columns.filled} columns ({', '.join(columns.cells)}), and the input is a single "
                f"value. Keep one column, or name the file .txt to send each line whole."
            )
    first = next(split_rows(text, NO_DELIMITER, quoted=is_table), CsvRow(0, []))
    name = "".join(first.cells)
    could_be_value = shape.text or "array" in shape.kinds
    is_name = _NAME.fullmatch(name) and (is_table if could_be_value else not is_value(name, shape))
    if given is None and is_name:
        if could_be_value or shape.choices:  # A misspelt choice would pass for a header too.
            raise FileError(
                f"{file.name}: {quote(name)} on line {first.line} can be a header or a value. "
                f"Pass --header-line {first.line}, or --header-line 0 if there is none."
            )
        logger.warning("%s: taking %s on line %d as the header.", file.name, quote(name), first.line)
    if first.cells and (is_name if given is None else given):
        return Layout(NO_DELIMITER, first, {0: ()}, quoted=is_table)
    return Layout(NO_DELIMITER, CsvRow(0, [""]), {0: ()}, quoted=is_table)
