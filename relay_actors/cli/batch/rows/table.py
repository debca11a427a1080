"""Checks the rows under a table's header, and puts each cell where its column leads."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

from .csv_rows import NO_DELIMITER, CsvRow, split_rows
from .layout import Layout
from .numbers import number_readings
from .row import STOPPED, Row, quote
from .shape import InputShape, loose
from .text_file import TextFile

_END = CsvRow(0, [])
_WORD = re.compile(r"(?=.{0,100}?[^\W\d]).{1,100}")  # short, and with a letter in it
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|(sum|summe|gesamt):?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Cell:
    """Text from a table. Unlike a JSON string, it may stand for anything, or for nothing."""

    text: str
    column: str


class Columns(dict[str, Any]):
    """An object whose fields are spread over columns."""


def table_records(file: TextFile, layout: Layout, shape: InputShape) -> Iterator[Row]:
    header = _names(layout.header.cells)
    # What is above the header need not be a table, and may have an open quote.
    lines = ("\n" if number < layout.header.line else line for number, line in enumerate(file.lines(), start=1))
    rows = (
        row
        for row in split_rows(lines, layout.delimiter, quoted=layout.quoted)
        # Joined exports repeat their header. In one column, a repeat could as well be a value.
        if row.error or (row.line > layout.header.line and (layout.header.filled < 2 or _names(row.cells) != header))
    )
    for row, following in pairwise(chain(rows, [_END])):
        if layout.header.line and not row.error and _is_header(row, layout, header, shape):
            advice = "If two exports were joined, map each by itself. If it is data, save the file as JSON Lines."
            yield Row(row.line, error=f"it looks like another header. {advice} {STOPPED}")
            return
        problem = (
            row.error
            or file.encoding_problem(" ".join(row.cells))
            or _width_problem(row, layout)
            or (_totals_problem(row) if following is _END else None)
        )
        yield Row(row.line, error=problem) if problem else Row(row.line, _value(row, layout))


def _names(cells: list[str]) -> list[str]:
    """Cells as names are compared. One that can be no name, such as a number or a long text, stays as it is."""
    return [loose(cell) if _WORD.fullmatch(cell) else cell for cell in cells]


def _is_header(row: CsvRow, layout: Layout, header: list[str], shape: InputShape) -> bool:
    """Whether a row is mostly names of columns, or has the header's own wherever a field is filled.

    The rows under it would be read by the wrong columns.
    """
    cells = re.split("[,;\t|]", row.cells[0]) if layout.delimiter == NO_DELIMITER and layout.paths.get(0) else row.cells
    names = _names(cells)
    words = set(filter(_WORD.fullmatch, names))
    known = words.intersection(header) | {word for word in words if shape.field_named(word)}
    in_place = all(names[index : index + 1] == [header[index]] for index in layout.paths)
    return bool(known) and (in_place or (len(known) > 1 and 2 * len(known) > sum(map(bool, names))))


def _width_problem(row: CsvRow, layout: Layout) -> str | None:
    """A row of another width has probably shifted, and its values would land in the wrong fields."""
    names = layout.header.cells
    named = max((index + 1 for index, name in enumerate(names) if name), default=1)
    if len(row.cells) < named:
        return (
            f"it has {len(row.cells)} of the header's {named} cells, and ends before column "
            f"{quote(names[len(row.cells)])}. Add the missing cells, even if they are empty."
        )
    if any(row.cells[named:]) or len(row.cells) > len(names) + layout.trailing_delimiter:
        return (
            f"it has more cells than the header's {named}. Put quotes around a value that holds "
            f"{quote(layout.delimiter)}, or name the extra column."
        )
    return None


def _totals_problem(row: CsvRow) -> str | None:
    label, *others = filter(None, row.cells)
    if _TOTAL.fullmatch(label) and others and all(map(number_readings, others)):
        return f"{quote(label)} looks like a row of totals. Delete it or, if it is data, move it up from the last row."
    return None


def _value(row: CsvRow, layout: Layout) -> Cell | Columns:
    value = Columns()
    for index, path in layout.paths.items():
        # macOS stores an accent apart from its letter, and the two forms would not compare equal.
        cell = Cell(unicodedata.normalize("NFC", row.cells[index]), layout.header.cells[index])
        if not path:
            return cell
        parent = value
        for name in path[:-1]:
            parent = parent.setdefault(name, Columns())
        parent[path[-1]] = cell
    return value
