"""Matches a header's columns, and a record's keys, to the input's fields."""

import functools
from collections.abc import Collection, Iterable, Iterator
from difflib import SequenceMatcher
from pathlib import Path

from .csv_rows import CsvRow
from .row import FileError, quote
from .shape import InputShape, loose

FieldPath = tuple[str, ...]

_ALIKE = 0.75  # `ntoes` and `notes` score 0.8; `state` and `status` 0.73


def field_path(column: str, shape: InputShape) -> FieldPath | None:
    """`address.city` and `Address City` both lead to the field `city` of the field `address`."""
    if name := shape.field_named(column):
        return (name,)
    for name, field in shape.fields.items():
        if field.fields and loose(column).startswith(loose(name)):
            rest = loose(column).removeprefix(loose(name))
            if path := field_path(rest, field):
                return (name, *path)
    return None


def map_columns(file: Path, header: CsvRow, shape: InputShape, ignored: Collection[str]) -> dict[int, FieldPath]:
    """Gives the field of each column that has one. The others are spare, and are dropped."""
    named = {index: column for index, column in enumerate(header.cells) if column and column not in ignored}
    paths: dict[int, FieldPath] = {}
    by_field: dict[str, list[int]] = {}
    for index, column in named.items():
        path = field_path(column, shape) or ((column,) if shape.extras else None)
        if path is None:
            continue
        for other in by_field.setdefault(path[0], []):
            if all(step == same for step, same in zip(path, paths[other], strict=False)):
                raise FileError(
                    f"{file}: columns {other + 1} and {index + 1} ({quote(named[other])} and {quote(column)}) both "
                    f"fill the field {path[0]}. Rename or delete one."
                )
        paths[index] = path
        by_field[path[0]].append(index)

    spare = [column for index, column in named.items() if index not in paths]
    absent = dict(_absent(shape, list(paths.values())))
    if missing := [name for name, required in absent.items() if required or not paths]:
        raise FileError(
            f"{file} has no column for {', '.join(missing)}. Its header, on line {header.line}, has "
            f"{', '.join(map(quote, named.values()))}. Add or rename the column, or pass --delimiter if the header "
            f"is split wrongly."
        )
    if problem := misspelling(spare, absent):
        raise FileError(f"{file}, line {header.line}: the column {problem}")
    return paths


def misspelling(spare: Iterable[str], absent: Collection[str]) -> str | None:
    """Dropping a misspelt name would give its field the default in every row, and nobody would know."""
    for name in spare:
        if field := next((field for field in absent if _resembles(name, field)), None):
            return f"{quote(name)} resembles the field {field}, which nothing fills. Rename it, or pass it to --ignore."
    return None


@functools.lru_cache(maxsize=4096)
def _resembles(name: str, field: str) -> bool:
    """Spelt nearly alike, or one is the other with a word added: `zip` and `zip_code`."""
    short, long = sorted((loose(name), loose(field)), key=len)
    if len(short) > 2 and (long.startswith(short) or long.endswith(short)):
        return True
    return len(long) <= 2 * len(short) and SequenceMatcher(None, short, long).ratio() >= _ALIKE


def _absent(shape: InputShape, paths: list[FieldPath]) -> Iterator[tuple[str, bool]]:
    """The fields that have no column, and whether each is required."""
    for name, field in shape.fields.items():
        below = [path[1:] for path in paths if path[0] == name]
        if not below:
            yield name, name in shape.required
        elif all(below):
            yield from ((f"{name}.{inner}", required) for inner, required in _absent(field, below))
