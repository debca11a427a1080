"""Strict reading: refuses raw input of which the type would silently drop a key, or round a number.

A quick walk compares the input with the JSON of the value that was read from it. Only if a key is missing there is the
type's closed JSON Schema asked, which knows its aliases and whether it ignores extras on purpose. Callers that have no
Python types are checked against that same schema, so that all get one verdict.
"""

from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from ..errors import InvalidSchema, Issue
from .codec import PARSER_KEYWORD, Codec
from .json_text import malformed, parse, parse_exact, render
from .messages import UNKNOWN_FIELD, Path, invalid_at, issue, refuse_any, show

if TYPE_CHECKING:
    from .raw.codec import RawCodec


def refuse_dropped(codec: Codec, given: Any, read: Any) -> None:
    """`given` is plain JSON, and `read` what `codec` made of it."""
    try:
        kept = parse(codec.dump(read))
    except Exception:  # a type that is only ever read need not be writable
        kept = None
    try:
        found = list(_dropped(given, kept, ()))
    except RecursionError as error:
        raise malformed(error) from None
    refuse_any(each for each in found if each.message != UNKNOWN_FIELD)
    if found:
        with suppress(InvalidSchema):  # with no schema to excuse a key, the walk has the last word
            issues = schema_codec(codec, closed=True).issues(given)
            found = [each for each in issues if each.message.startswith(UNKNOWN_FIELD)]
        refuse_any(found)


def _dropped(given: Any, kept: Any, path: Path) -> Iterator[Issue]:
    if type(given) is dict:
        for key, item in given.items():
            if type(kept) is dict and key in kept:
                if type(item) is not str:
                    yield from _dropped(item, kept[key], (*path, key))
            else:
                yield issue((*path, key), UNKNOWN_FIELD)
    elif type(given) is list:
        items = kept if type(kept) is list else ()
        for index, item in enumerate(given):
            yield from _dropped(item, items[index] if index < len(items) else None, (*path, index))
    elif type(given) is int and type(kept) is float and given != kept and _equals(float, given, kept):
        yield issue(path, f"would be read back as {show(kept)}, not {show(given)}")
    elif type(given) is float and type(kept) is str and _may_be_rounded(given) and _equals(Decimal, kept, given):
        yield issue(path, "must be a string: as a number of over 15 digits, it may have been rounded on its way")


def _may_be_rounded(number: float) -> bool:
    """Most JSON parsers make a float of any number, and only 15 digits are sure to survive that."""
    return abs(number) >= 1e15 or float(f"{number:.15g}") != number


def _equals(cls: type[float] | type[Decimal], value: Any, number: float) -> bool:
    """Whether `value` is `number` converted, and not something else that a validator made of it."""
    with suppress(ArithmeticError):
        return cls(value) == cls(repr(number))
    return False


def with_decimals_quoted(codec: Codec, data: bytes | str) -> bytes | str:
    """pydantic reads a `Decimal` from a number by way of a float, but from a string exactly."""
    document, long_floats = parse_exact(data)
    if not long_floats:
        return data
    try:
        schema_codec(codec, closed=True).mark_decimals(document)
    except InvalidSchema:
        raise invalid_at((), f"holds {show(long_floats[0].text)} as a number, which would be rounded") from None
    return render(document)


@lru_cache(maxsize=1024)
def schema_codec(codec: Codec, *, closed: bool) -> "RawCodec":
    """The codec of a type's portable JSON Schema."""
    from .raw.codec import RawCodec  # jsonschema is slow to import

    schema: Any = codec.json_schema(closed=closed)
    return RawCodec(render({**schema, PARSER_KEYWORD: codec.parser}))
