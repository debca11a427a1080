"""Walks a row beside its shape: matches keys to fields, opens lists and objects, and hands each text to a reader."""

import math
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any

from .columns import misspelling
from .json_records import parse_json
from .numbers import number_readings
from .row import Unreadable, quote
from .shape import InputShape
from .table import Cell, Columns


class RowConverter:
    """Converts one row. It goes on past a bad value, so that `problems` has them all."""

    def __init__(self, read: Callable[[str, InputShape, str], object], ignored: Collection[str]) -> None:
        self._read, self._ignored = read, ignored
        self.problems: list[str] = []

    def convert(self, value: Any, shape: InputShape, place: str = "") -> Any:
        try:
            return self._convert(value, shape, value.column if isinstance(value, Cell) else place)
        except Unreadable as problem:
            where = f"column {quote(value.column)}" if isinstance(value, Cell) else f"field {quote(place)}"
            self.problems.append(f"{where}: {problem}" if place or getattr(value, "column", "") else str(problem))
            return None

    def _convert(self, value: Any, shape: InputShape, place: str) -> Any:
        match value:
            case Cell(text=""):
                return _empty(shape)
            case Cell():
                return self._cell(value, shape)
            case Columns() if shape.nullable and place and _is_blank(value):
                return None
            case dict():
                return self._object(value, shape, place)
            case list():
                return [self.convert(item, shape.item(index), place) for index, item in enumerate(value)]
            case str() if not shape.text and value not in shape.choices:
                return self._read(value.strip(), shape, place) if value.strip() else _empty(shape)
            case Decimal():
                return _json_number(value, shape)
            case _:
                return value

    def _cell(self, cell: Cell, shape: InputShape) -> Any:
        if not shape.untyped:
            if {"[": "array", "{": "object"}.get(cell.text[0]) in shape.kinds:
                return self._convert(parse_json(cell.text), shape, cell.column)
            if shape.kinds == {"array"}:
                return self._convert(_split(cell, shape.item(0)), shape, cell.column)
        return self._read(cell.text, shape, cell.column)

    def _object(self, value: dict[str, Any], shape: InputShape, place: str) -> dict[str, Any]:
        result, spare = {}, []
        for key, item in value.items():
            if key in self._ignored and not isinstance(value, Columns):
                continue
            name = shape.field_named(key)
            if name is None or (name != key and (name in value or shape.extras)):
                name = key
            if name in result:
                raise Unreadable(f"two keys stand for {quote(name)}. Remove one.")
            if name not in shape.fields and "object" in shape.kinds and not shape.extras:
                spare.append(key)
            elif name in shape.required or not _is_blank(item):  # left out, it takes its default
                field = shape.fields.get(name) or shape.extras or _ANYTHING
                result[name] = self.convert(item, field, f"{place}.{name}" if place else name)
            elif name not in shape.fields and shape.extras and (shape.extras.text or shape.extras.nullable):
                result[name] = _empty(shape.extras)
        if not place and value and shape.fields and not shape.extras and not any(map(shape.field_named, value)):
            raise Unreadable(
                f"none of its keys ({', '.join(map(quote, list(value)[:5]))}) is a field of the input "
                f"({', '.join(shape.fields)}). If the rows are under one of them, save that array alone."
            )
        if problem := misspelling(spare, [name for name in shape.fields if name not in result] if spare else ()):
            raise Unreadable(f"the key {problem}")
        return result


_ANYTHING = InputShape(True)


def _is_blank(value: object) -> bool:
    if isinstance(value, Columns):
        return all(map(_is_blank, value.values()))
    return isinstance(value, Cell) and not value.text


def _empty(shape: InputShape) -> object:
    if shape.nullable:
        return None
    if shape.text or "" in shape.choices:
        return ""
    if "array" in shape.kinds:
        return []
    raise Unreadable("it is empty, and the input needs a value. Fill it in, or give the field a default.")


def _split(cell: Cell, item: InputShape) -> list[Cell]:
    separator = next((mark for mark in "\n;|" if mark in cell.text), ",")
    if separator in cell.text and not item.text and number_readings(cell.text):
        raise Unreadable(f"{quote(cell.text)} can be one number or several. Write a JSON array, or separate with ;.")
    return [Cell(text, cell.column) for part in cell.text.split(separator) if (text := part.strip())]


def _json_number(number: Decimal, shape: InputShape) -> int | float | str:
    if not number.is_finite():
        raise Unreadable(f"{number} is not a number that JSON allows. Write a number or null.")
    if math.isinf(float(number)):
        raise Unreadable(f"{number} is too large for a float. Correct it, or write it as a string.")
    if shape.decimal:
        return str(number)
    if "integer" in shape.kinds and "number" not in shape.kinds and number == number.to_integral_value():
        return int(number)
    return float(number)
