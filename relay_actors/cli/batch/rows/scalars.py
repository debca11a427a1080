"""Reads one piece of text as a number, a boolean, a date, a time or a choice."""

import math
import re
from collections.abc import Iterator
from datetime import time
from decimal import Decimal

from .conventions import Clue, Conventions
from .dates import date_readings, read_time
from .numbers import number_readings
from .row import Unreadable, quote
from .shape import InputShape

_BOOLEANS = {
    **dict.fromkeys(["true", "t", "yes", "y", "on", "1", "wahr", "vrai", "verdadero", "ja", "oui", "sí"], True),
    **dict.fromkeys(["false", "f", "no", "n", "off", "0", "falsch", "faux", "falso", "nein", "non"], False),
}
_NOTHING = {"null", "none", "n/a", "na", "\\n"}
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,299}")
_PLAIN_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+")
_DATES = {"date", "date-time"}


class ScalarReader:
    """`points` says that the format's home is the decimal point: JSON, or a table split by commas."""

    def __init__(self, conventions: Conventions, *, points: bool) -> None:
        self._conventions = conventions
        self._points = points

    def read(self, text: str, shape: InputShape, column: str) -> object:
        if choice := _choice(text, shape):
            return choice
        if _is_numeric(shape) and _PLAIN_INTEGER.fullmatch(text) and not shape.decimal:
            return int(text)
        if shape.text:
            return float(text) if _is_numeric(shape) and "number" in shape.kinds and _is_exact_float(text) else text
        if shape.nullable and text.casefold() in _NOTHING:
            return None
        if "boolean" in shape.kinds and text.casefold() in _BOOLEANS:
            return _BOOLEANS[text.casefold()]
        if _is_numeric(shape) and (numbers := number_readings(text)):
            return self._number(text, numbers, shape, column)
        if shape.formats & _DATES:
            return self._date(text, shape, column)
        if "time" in shape.formats and (clock := read_time(text)):
            return clock.isoformat()
        raise Unreadable(f"{quote(text)} is not {_expected(shape)}.")

    def _number(self, text: str, readings: dict[str, Decimal], shape: InputShape, column: str) -> int | float | str:
        whole = not shape.decimal and "number" not in shape.kinds
        # Nothing in the file may say what its marks mean. Then 1.250 is plain, and so is 1,250 of something counted.
        usual = "." if self._points and ("," not in text or whole) else None
        number = self._conventions.choose("decimal", column, readings, usual)
        if number is None:
            if given := self._conventions.given["decimal"]:
                raise Unreadable(f"{quote(text)} is not a number with --decimal '{given}'. Correct it, or the option.")
            raise Unreadable(
                f"{quote(text)} can be {readings['.']:f} or {readings[',']:f}, and the other rows do not settle it. "
                f"Pass --decimal '.' or --decimal ','."
            )
        if shape.decimal:
            return f"{number:f}"
        if not whole:
            if math.isinf(float(number)):
                raise Unreadable(f"{quote(text)} is too large for a float. Correct it, or type the field as Decimal.")
            return float(number)
        if number != number.to_integral_value():
            raise Unreadable(f"{quote(text)} is not a whole number. Correct it, or pass --decimal if it is misread.")
        if number.adjusted() >= max(11, len(number.as_tuple().digits)):  # spreadsheets shorten from 12 digits on
            raise Unreadable(f"{quote(text)} has lost its last digits. Format the column as text and export it again.")
        if number.adjusted() > 1000:
            raise Unreadable(f"{quote(text)} has more than 1,000 digits. Type the field as text.")
        return int(number)

    def _date(self, text: str, shape: InputShape, column: str) -> str:
        given = self._conventions.given["date-order"]
        readings = date_readings(text, short_years=bool(given))
        if not readings:
            raise Unreadable(f"{quote(text)} {_why_no_date(text)}")
        moment = self._conventions.choose("date-order", column, readings)
        if moment is None:
            if given:
                raise Unreadable(f"{quote(text)} is not a date with --date-order {given}. Correct it, or the option.")
            raise Unreadable(
                f"{quote(text)} can be {' or '.join(str(reading.date()) for reading in readings.values())}, and the "
                f"other rows do not settle it. Pass {' or '.join(f'--date-order {order}' for order in readings)}."
            )
        if "date" in shape.formats and moment.time() == time():
            return moment.date().isoformat()
        if "date-time" not in shape.formats:
            raise Unreadable(f"{quote(text)} has a time of day, and the field is a date. Remove the time.")
        return moment.isoformat()


def clues(text: str, shape: InputShape, column: str) -> Iterator[Clue]:
    """What a value that can be read only one way shows of its file's habits."""
    if shape.text:
        return
    if _is_numeric(shape) and not text.isdecimal() and len(marks := number_readings(text)) == 1:
        yield "decimal", column, next(iter(marks))
    if shape.formats & _DATES and len(orders := date_readings(text, short_years=False)) == 1:
        yield "date-order", column, next(iter(orders))


def is_value(word: str, shape: InputShape) -> bool:
    """Whether a word is a value of this shape, rather than the name of a column of them."""
    return (
        _choice(word, shape) is not None
        or ("boolean" in shape.kinds and word.casefold() in _BOOLEANS)
        or word.casefold() in _NOTHING
        or bool(date_readings(word, short_years=True))
    )


def _is_numeric(shape: InputShape) -> bool:
    return not shape.untyped and (shape.decimal or "integer" in shape.kinds or "number" in shape.kinds)


def _is_exact_float(text: str) -> bool:
    """Whether a float would be written as `text` again: 1.10 may be a version, and must keep its zero."""
    return _PLAIN_FRACTION.fullmatch(text) is not None and repr(float(text)) == text


def _choice(text: str, shape: InputShape) -> str | None:
    if text in shape.choices:
        return text
    # Only case and spacing are forgiven: C, C# and C++ are different choices.
    alike = [choice for choice in shape.choices if _words(choice) == _words(text)]
    return alike[0] if len(alike) == 1 and not shape.text else None


def _words(text: str) -> str:
    return re.sub(r"(?<=\w)[-_\s]+(?=\w)", " ", text.casefold())


def _why_no_date(text: str) -> str:
    if date_readings(text, short_years=True):
        return "has a year of two digits. Pass --date-order (dmy, mdy or ymd) to read it as 1969 to 2068."
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        return "looks like a spreadsheet's count of days. Format the column as a date and export it again."
    return "is not a date. Write it like 2024-01-31 or 2024-01-31 14:30."


def _expected(shape: InputShape) -> str:
    if shape.choices:
        return f"one of {', '.join(map(quote, shape.choices[:20]))}. Use one of those"
    if _is_numeric(shape):
        return "a number. Write only the number, with no unit or words"
    if "boolean" in shape.kinds:
        return "a yes or a no. Write true, false, yes, no, 1 or 0"
    if "time" in shape.formats:
        return "a time. Write it like 14:30"
    return f"a JSON {' or '.join(sorted(shape.kinds)) or 'null'}. Write it as JSON"
