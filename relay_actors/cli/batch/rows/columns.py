"""Matches a header's columns to the input's fields."""

import logging
from collections.abc import Iterator
from pathlib import Path

from .csv_rows import CsvRow
from .row import FileError, quote
from .shape import InputShape, loose

logger = logging.getLogger("relay_actors")

FieldPath = tuple[str, ...]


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


def map_columns(file: Path, header: CsvRow, shape: InputShape) -> dict[int, FieldPath]:
    """Gives the field of each column that has one."""
    named = {index: column for index, column in enumerate(header.cells) if column}
    paths: dict[int, FieldPath] = {}
    for index, column in named.items():
        path = field_path(column, shape) or ((column,) if shape.extras else None)
        if path is None:
            continue
        for other, taken in paths.items():
            if all(step == same for step, same in zip(path, taken, strict=False)):
                raise FileError(
                    f"{file}: columns {other + 1} and {index + 1} ({quote(named[other])} and {quote(column)}) both "
                    f"fill the field {path[0]}. Rename or delete one."
                )
        paths[index] = path

    unused = ", ".join(quote(column) for index, column in named.items() if index not in paths)
    filled = list(paths.values())
    absent = [name for name in shape.fields if not any(path[0] == name for path in filled)]
    if missing := ", ".join(_missing(shape, filled)) or (not paths and ", ".join(absent)):
        raise FileError(
            f"{file} has no column for {missing}. Its header, on line {header.line}, has "
            f"{', '.join(map(quote, named.values()))}. Add or rename the column, or pass --delimiter if the header "
            f"is split wrongly."
        )
    if unused and shape.forbids_extras:
        raise FileError(f"{file} has columns that the input forbids: {unused}. Rename or delete them.")
    if unused and absent:  # perhaps a misspelling, which would pass for a default
        logger.warning("%s: ignoring %s, and found no column for %s.", file, unused, ", ".join(absent))
    return paths


def _missing(shape: InputShape, paths: list[FieldPath]) -> Iterator[str]:
    for name, field in shape.fields.items():
        below = [path[1:] for path in paths if path[0] == name]
        if not below and name in shape.required:
            yield name
        elif below and all(below):
            yield from (f"{name}.{inner}" for inner in _missing(field, below))
