"""Formats in a portable schema, judged by the parser that will later read the value as its type."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from typing import Any
from uuid import UUID

import msgspec
from jsonschema import ValidationError

from ..text import render

PARSERS = ("msgspec", "pydantic")

_TYPES = {
    "date-time": datetime,
    "date": date,
    "time": time,
    "duration": timedelta,
    "uuid": UUID,
    "decimal": Decimal,
    "base64": bytes,
}


def keywords(parser: str) -> dict[str, Any]:
    def check(validator: Any, name: str, value: Any, schema: Any) -> Iterator[ValidationError]:
        if isinstance(value, str) and name in _TYPES:
            try:
                _reader(parser, name)(render(value))
            except (ValueError, msgspec.DecodeError):
                yield ValidationError(f"is not a valid {name}")

    return {"format": check, "contentEncoding": check}


@cache
def _reader(parser: str, name: str) -> Callable[[bytes], object]:
    if parser == "msgspec" or name == "base64":
        return msgspec.json.Decoder(_TYPES[name]).decode
    from pydantic import TypeAdapter

    return TypeAdapter(_TYPES[name], config={"strict": True}).validate_json
