"""What a word outside quotes stands for."""

import re
from typing import Any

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
