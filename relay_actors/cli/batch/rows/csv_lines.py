"""Splits delimited text into cells, and finds its footing again after a broken quote."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .row import quote
from .source import MAX_ROW

NO_DELIMITER = "\x1f"  # for a file of one column, whose commas are part of its values


@dataclass(frozen=True, slots=True)
class CsvRow:
    number: int
    cells: list[str]
    problem: str | None = None

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def split_lines(text: Iterable[str], delimiter: str, *, quoted: bool = True) -> Iterator[CsvRow]:
    """Cells come stripped, and rows with nothing in them are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW // 4))  # the default, 128 KiB, is short for a document
    mark = '"' if quoted else None
    fresh = enumerate(text, start=1)
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def feed() -> Iterator[str]:
        while numbered := (again.popleft() if again else next(fresh, None)):
            taken.append(numbered)
            yield numbered[1]

    while True:
        try:
            for row in csv.reader(feed(), delimiter=delimiter, quotechar=mark, skipinitialspace=True, strict=True):
                if any(cells := [cell.strip() for cell in row]):
                    yield CsvRow(taken[0][0], cells)
                taken.clear()
            return
        except csv.Error:
            # An unclosed quote has swallowed the rows after its own. Give them back.
            (number, first), *swallowed = taken
            again.extendleft(reversed(swallowed))
            taken.clear()
            problem = (
                f"a quote in {quote(first.strip())} is not closed where its cell ends. "
                f'Put quotes around the whole cell, and write each quote inside it as "".'
            )
            yield CsvRow(number, [], problem)
