"""What a word outside quotes stands for."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from relay_actors.llm.parsing.paths import Key

LongNumbers = Mapping[tuple[Key, ...], str]
"""The numbers in a value that have more digits than a float holds, by the keys that lead to each."""

JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_LOOSE_NUMBER = re.compile(r"[+-]?(?:(?:0|[1-9][0-9]*)(\.[0-9]*)?|(\.[0-9]+))([eE][+-]?[0-9]+)?")
_JSON = {"true": True, "false": False, "null": None}
_PYTHON = {"True": True, "False": False, "None": None}


def read_literal(word: str) -> tuple[Any, str | None]:
    """The word's value, and the repair it took if any. Raises `ValueError` if it has none."""
    if word in _JSON:
        return _JSON[word], None
    if number := JSON_NUMBER.fullmatch(word):
        return float(word) if number.lastindex else int(word), None
    if word in _PYTHON:
        return _PYTHON[word], f"read Python's {word}"
    if number := _LOOSE_NUMBER.fullmatch(word):
        return float(word) if number.lastindex else int(word), "read a number that JSON spells otherwise"
    raise ValueError(word)


def is_literal(word: str) -> bool:
    return word in _JSON or word in _PYTHON or _LOOSE_NUMBER.fullmatch(word) is not None


def lost_digits(word: str, value: Any) -> str | None:
    """The number in `word` as JSON, if `value`, which was read from it, is a float that rounds it."""
    if isinstance(value, float) and repr(value) != word and math.isfinite(value):
        with suppress(ArithmeticError):  # An exponent that is too long even for a Decimal.
            if (exact := Decimal(word)) != Decimal(repr(value)):
                return str(exact)
    return None


def exact_json(value: Any, long_numbers: LongNumbers, keys: tuple[Key, ...] = ()) -> str:
    """`value` as JSON, with those numbers in full."""
    if long_numbers and isinstance(value, dict):
        members = (f"{json.dumps(key)}:{exact_json(item, long_numbers, (*keys, key))}" for key, item in value.items())
        return "{" + ",".join(members) + "}"
    if long_numbers and isinstance(value, list):
        return "[" + ",".join(exact_json(item, long_numbers, (*keys, at)) for at, item in enumerate(value)) + "]"
    # Where a key was given twice, the long number may not be the one that stayed.
    return text if (text := long_numbers.get(keys)) and float(text) == value else json.dumps(value)
