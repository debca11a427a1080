"""JSON text: parsing it, rendering it, and the limits on its size and depth."""

from array import array
from itertools import accumulate
from typing import Any

import msgspec

from ..errors import InvalidPayload, LimitExceeded
from .messages import invalid_at

MAX_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 128

# What msgspec raises for text that is not JSON, or that holds a number Python cannot.
MALFORMED = (msgspec.DecodeError, UnicodeError, RecursionError)

render = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def parse(data: bytes | str) -> Any:
    try:
        return _decode(data)
    except MALFORMED as error:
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
