"""Splits delimited text into rows of cells."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .row import STOPPED, Unreadable
from .text_file import MAX_ROW

NO_DELIMITER = "\x1f"  # for a file of one column, whose commas are part of its values

_OPEN_QUOTE = (
    'a quote is not closed where its cell ends. Put quotes around the whole cell, and write each one inside it as "".'
)


@dataclass(frozen=True, slots=True)
class CsvRow:
    """`line` is where it starts."""

    line: int
    cells: list[str]
    error: str | None = None

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def split_rows(lines: Iterable[str], delimiter: str, *, quoted: bool = True) -> Iterator[CsvRow]:
    """Cells come stripped, and empty rows are left out. After a broken quote, nothing tells where a row begins."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW // 4))  # the default, 128 KiB, is short for a document
    rows = csv.reader(lines, delimiter=delimiter, quotechar='"' if quoted else None, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in rows:
            if any(cells := [cell.strip() for cell in row]):
                yield CsvRow(line, cells)
            line = rows.line_num + 1
    except (csv.Error, Unreadable) as error:
        yield CsvRow(line, [], f"{_OPEN_QUOTE if isinstance(error, csv.Error) else error} {STOPPED}")
