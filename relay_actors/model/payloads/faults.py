"""Finds what no type can carry: NaN, lone surrogates, endless integers and cycles."""

import math
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Set
from decimal import Decimal

from ..errors import Issue
from .records import contents, fields_of, is_root_model
from .text import too_deep
from .wording import Path, issue

SEQUENCES = (list, tuple, deque)

# msgspec and pydantic read no longer integers, whatever the interpreter's own limit is set to.
_MAX_DIGITS = sys.int_info.default_max_str_digits
_INTEGERS = (-(10 ** (_MAX_DIGITS - 1)), 10**_MAX_DIGITS)


def scalar_fault(value: object) -> str | None:
    if isinstance(value, str):
        try:
            value.isascii() or value.encode()
        except UnicodeEncodeError as error:
            return f"must be valid Unicode, got a lone surrogate at character {error.start}"
    elif isinstance(value, int):
        if not _INTEGERS[0] < value < _INTEGERS[1]:
            return f"must have at most {_MAX_DIGITS} digits"
    elif (isinstance(value, float) and not math.isfinite(value)) or (isinstance(value, Decimal) and value.is_nan()):
        return f"must be a finite number, got {value}"
    return None


def faults(value: object, max_depth: int, path: Path = ()) -> Iterator[Issue]:
    """Raises `LimitExceeded` past `max_depth`, which is also how a cycle ends."""
    if is_root_model(value):
        yield from faults(contents(value).get("root"), max_depth, path)
        return
    if fields_of(value) is not None:
        value = contents(value)
    if isinstance(value, (str, int, float, Decimal)):
        if fault := scalar_fault(value):
            yield issue(path, fault)
    elif isinstance(value, (*SEQUENCES, Mapping, Set)):
        if len(path) >= max_depth:
            raise too_deep(max_depth)
        if isinstance(value, Mapping):
            for key, item in value.items():
                if fault := scalar_fault(key):
                    yield issue(path, f"has a key that {fault}")
                else:
                    yield from faults(item, max_depth, (*path, str(key)))
        else:
            for index, item in enumerate(value):
                yield from faults(item, max_depth, (*path, index))
