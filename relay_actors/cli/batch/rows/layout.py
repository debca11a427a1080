"""Finds a table's delimiter and its header, from the start of the file."""

import logging
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

from .columns import FieldPath, field_path, map_columns
from .csv_lines import NO_DELIMITER, CsvRow, split_lines
from .row import FileError, quote
from .scalars import is_value
from .shape import InputShape
from .source import TextFile

logger = logging.getLogger("relay_actors")

_DELIMITERS = ("\t", ";", ",", "|")  # on a tie, the rarer in text
_SAMPLE = 100  # rows
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_NAME = re.compile(r"[^\W\d][\w ]{0,40}")


@dataclass(frozen=True, slots=True)
class Layout:
    delimiter: str
    header: CsvRow  # of a file that has none: line 0, with one column that has no name
    paths: dict[int, FieldPath]  # by column; the empty path stands for the whole input
    trailing_delimiter: bool = False  # after each row, though not after the header
    quoted: bool = True


def find_layout(source: TextFile, shape: InputShape, delimiter: str | None) -> Layout:
    with source.open() as stream:
        text = stream.readlines(1 << 18)
    if hint := _EXCEL_HINT.fullmatch(text[0]):
        delimiter, text[0] = delimiter or hint[1], "\n"
    samples = {
        candidate: [line for line in islice(split_lines(text, candidate), _SAMPLE) if line.cells]
        for candidate in ([delimiter] if delimiter else _DELIMITERS)
    }
    samples = {candidate: lines for candidate, lines in samples.items() if lines}
    if not shape.untyped and "object" not in shape.kinds:
        return _single_values(source, shape, text, samples)
    if not samples or not "".join(text).strip("".join(_DELIMITERS) + ' "\n'):
        raise FileError(f"{source.name} has no header: its rows are empty, or a quote in them is not closed.")

    found, header = _by_names(samples, shape) or _by_widths(source, samples)
    paths = map_columns(source.name, header, shape)
    width = len(header.cells)
    below = [line.cells for line in samples[found] if line.number > header.number]
    trailing = 2 * sum(cells[width:] == [""] for cells in below) > max(len(below), 2)
    if width == 1 and not delimiter:
        return Layout(NO_DELIMITER, header, paths)
    return Layout(found, header, paths, trailing)


def _by_names(samples: dict[str, list[CsvRow]], shape: InputShape) -> tuple[str, CsvRow] | None:
    """The first row that names the most fields."""

    def rank(candidate: tuple[str, CsvRow]) -> tuple[int, int, int]:
        _, line = candidate
        fields = {path for cell in line.cells if (path := field_path(cell, shape))}
        return len(fields), min(line.filled, 2), -line.number

    best = max(((delimiter, line) for delimiter, lines in samples.items() for line in lines), key=rank)
    return best if rank(best)[0] else None


def _by_widths(source: TextFile, samples: dict[str, list[CsvRow]]) -> tuple[str, CsvRow]:
    """With no names to look for: the delimiter that gives the most rows one width, and the first row that fills it."""

    def rank(delimiter: str) -> tuple[bool, int, int]:
        width, count = _usual_width(samples[delimiter])
        return width > 1, count, width

    delimiter = max(samples, key=rank)
    lines = samples[delimiter]
    width, _ = _usual_width(lines)
    # One column whose values all hold a comma, or a title above a table? A table would go on with its header.
    lone_name = len(lines[0].cells) == 1 and not any(line.filled > 1 and _looks_like_names(line) for line in lines)
    if width == 1 or lone_name:
        return delimiter, lines[0]
    used = max(index for line in lines for index, cell in enumerate(line.cells[:width]) if cell or index == 0)

    def fills(line: CsvRow) -> bool:
        is_short_note = len(line.cells) <= used and not _looks_like_names(line)
        return any(line.cells[used:]) or (2 * line.filled > used + 1 and not is_short_note)

    header = next(filter(fills, lines), lines[0])
    if header is not lines[0]:
        logger.warning("%s: taking line %d as the header, and skipping what is above it.", source.name, header.number)
    return delimiter, header


def _usual_width(lines: list[CsvRow]) -> tuple[int, int]:
    return max(Counter(len(line.cells) for line in lines).items(), key=lambda pair: (pair[1], pair[0]))


def _looks_like_names(line: CsvRow) -> bool:
    return all(_NAME.fullmatch(cell) for cell in line.cells if cell)


def _single_values(source: TextFile, shape: InputShape, text: list[str], samples: dict[str, list[CsvRow]]) -> Layout:
    """The input is not an object, so the file is one column, perhaps under a header."""
    is_table = source.suffix in (".csv", ".tsv")
    for lines in samples.values():
        columns = lines[0]
        regular = len(lines) > 2 and all(len(line.cells) == len(columns.cells) for line in lines)
        if columns.filled > 1 and _looks_like_names(columns) and (is_table or (regular and source.suffix != ".txt")):
            raise FileError(
                f"{source.name} has {columns.filled} columns ({', '.join(columns.cells)}), and the input is a single "
                f"value. Keep one column, or name the file .txt to send each line whole."
            )
    first = next(split_lines(text, NO_DELIMITER, quoted=is_table), CsvRow(0, []))
    name = "".join(first.cells)
    if _NAME.fullmatch(name) and (is_table if shape.text or "array" in shape.kinds else not is_value(name, shape)):
        logger.warning("%s: taking %s on line %d as the header.", source.name, quote(name), first.number)
        return Layout(NO_DELIMITER, first, {0: ()}, quoted=is_table)
    return Layout(NO_DELIMITER, CsvRow(0, [""]), {0: ()}, quoted=is_table)
