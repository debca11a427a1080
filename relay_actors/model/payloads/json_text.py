"""JSON text: parsing it, rendering it, and the limits on its size and depth."""

import math
from array import array
from decimal import Decimal
from itertools import accumulate
from typing import Any

import msgspec

from ..errors import InvalidPayload, LimitExceeded
from .messages import invalid_at

MAX_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 128

# What msgspec raises for text that is not JSON, or that holds a number Python cannot.
MALFORMED = (msgspec.DecodeError, UnicodeError, RecursionError)


class LongFloat(float):
    """A JSON number with more digits than a float holds. It is rendered with all of them."""

    text: str
    is_decimal = False  # then it is rendered as a string


def _render_long_float(value: object) -> object:
    if not isinstance(value, LongFloat):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    return value.text if value.is_decimal else msgspec.Raw(value.text)


render = msgspec.json.Encoder(enc_hook=_render_long_float).encode
_decode = msgspec.json.Decoder().decode

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def parse(data: bytes | str) -> Any:
    try:
        return _decode(data)
    except MALFORMED as error:
        raise malformed(error) from None


def parse_exact(data: bytes | str) -> tuple[Any, list[LongFloat]]:
    """The document, and those of its numbers that `parse` would have rounded."""
    found = []

    def read_number(text: str) -> float:
        number = float(text)
        if not math.isfinite(number):
            raise ValueError("Number out of range")
        if repr(number) == text or Decimal(repr(number)) == Decimal(text):
            return number
        found.append(long := LongFloat(number))
        long.text = text
        return long

    try:
        return msgspec.json.Decoder(float_hook=read_number).decode(data), found
    except (*MALFORMED, ArithmeticError) as error:
        raise malformed(error) from None


def malformed(error: Exception) -> InvalidPayload:
    if isinstance(error, RecursionError):
        return invalid_at((), "is nested too deeply")
    return invalid_at((), f"is not valid JSON: {str(error).removeprefix('JSON is malformed: ')}")


def check_limits(data: bytes, max_bytes: int, max_depth: int) -> None:
    if len(data) > max_bytes:
        raise LimitExceeded(
            f"the payload is {len(data):,} bytes, over the limit of {max_bytes:,}. Store it elsewhere and pass its key."
        )
    if len(data) > 2 * max_depth and data.count(b"[") + data.count(b"{") > max_depth and _depth(data) > max_depth:
        raise too_deep(max_depth)


def too_deep(max_depth: int) -> LimitExceeded:
    return LimitExceeded(f"the payload is nested more than {max_depth} levels deep, or contains itself")


def _depth(data: bytes) -> int:
    """The nesting of valid JSON, without a Python loop over megabytes."""
    structure = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _NOT_STRUCTURE)
    outside_strings = b"".join(structure.replace(b'""', b"").split(b'"')[::2])
    return max(accumulate(array("b", outside_strings)), default=0)
