"""Turns the lines under a table's header into rows of cells."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

from .csv_lines import CsvRow, split_lines
from .layout import Layout
from .numbers import number_readings
from .row import RawRow, quote
from .source import TextFile

_END = CsvRow(0, [])
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|(sum|summe|gesamt):?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Cell:
    """Text from a table. Unlike a JSON string, it may stand for anything, or for nothing."""

    text: str
    column: str


class Columns(dict[str, Any]):
    """An object whose fields are spread over columns."""


def table_records(source: TextFile, layout: Layout) -> Iterator[RawRow]:
    header = layout.header
    with source.open() as stream:
        lines = (
            line
            for line in split_lines(stream, layout.delimiter, quoted=layout.quoted)
            # Joined exports repeat their header.
            if line.number > header.number and (line.cells != header.cells or header.filled < 2)
        )
        for line, following in pairwise(chain(lines, [_END])):
            problem = (
                line.problem
                or source.encoding_problem(" ".join(line.cells))
                or _width_problem(line, layout)
                or (_totals_problem(line) if following is _END else None)
            )
            yield RawRow(line.number, problem=problem) if problem else RawRow(line.number, _value(line, layout))


def _width_problem(line: CsvRow, layout: Layout) -> str | None:
    """A row of another width has probably shifted, and its values would land in the wrong fields."""
    names = layout.header.cells
    named = max((index + 1 for index, name in enumerate(names) if name), default=1)
    if len(line.cells) < named:
        return (
            f"it has {len(line.cells)} of the header's {named} cells, and ends before column "
            f"{quote(names[len(line.cells)])}. Add the missing cells, even if they are empty."
        )
    if any(line.cells[named:]) or len(line.cells) > len(names) + layout.trailing_delimiter:
        return (
            f"it has more cells than the header's {named}. Put quotes around a value that holds "
            f"{quote(layout.delimiter)}, or name the extra column."
        )
    return None


def _totals_problem(line: CsvRow) -> str | None:
    label, *others = filter(None, line.cells)
    if _TOTAL.fullmatch(label) and others and all(map(number_readings, others)):
        return f"{quote(label)} looks like a row of totals. Delete it or, if it is data, move it up from the last row."
    return None


def _value(line: CsvRow, layout: Layout) -> Cell | Columns:
    row = Columns()
    for index, path in layout.paths.items():
        # macOS stores an accent apart from its letter, and the two forms would not compare equal.
        cell = Cell(unicodedata.normalize("NFC", line.cells[index]), layout.header.cells[index])
        if not path:
            return cell
        parent = row
        for name in path[:-1]:
            parent = parent.setdefault(name, Columns())
        parent[path[-1]] = cell
    return row
