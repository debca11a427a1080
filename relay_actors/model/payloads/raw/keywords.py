"""Our own JSON Schema keywords, where jsonschema's use `re` or floats, take quadratic time or do not name the key."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cache, lru_cache, partial
from ipaddress import IPv4Address, IPv6Address
from typing import Annotated, Any
from uuid import UUID

import msgspec
from jsonschema import ValidationError

from ..json_text import LongFloat, render
from ..messages import REQUIRED, unknown_field
from .patterns import matches

Errors = Iterator[ValidationError]

_FORMATS = {"date-time": datetime, "date": date, "time": time, "duration": timedelta, "uuid": UUID, "decimal": Decimal}


# A time may lack its offset, as it may for a Python type: most raw schemas were made from one.
_RAW_FORMATS: dict[str, Callable[[str], object]] = {
    **{name: partial(msgspec.convert, type=_FORMATS[name]) for name in ("date-time", "date", "time", "uuid")},
    "email": re.compile(r'(?:[^\s@",;<>]+|"[^"]*")@(?:[\w-]+(?:\.[\w-]+)*|\[[^\s\]]+\])').fullmatch,
    "uri": re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:\S*").fullmatch,
    "ipv4": IPv4Address,
    "ipv6": IPv6Address,
}


def raw_format(validator: Any, name: str, value: Any, schema: Any) -> Errors:
    """jsonschema's own checks depend on what else is installed, so two workers could disagree."""
    if isinstance(value, str) and name in _RAW_FORMATS:
        with suppress(ValueError, msgspec.ValidationError):
            if _RAW_FORMATS[name](value) is not None:
                return
        yield ValidationError(f"is not a valid {name}")


def pattern(validator: Any, rule: str, value: Any, schema: Any) -> Errors:
    if isinstance(value, str) and not matches(rule, value):
        yield ValidationError("does not match")


def multiple_of(validator: Any, step: float, value: Any, schema: Any, parser: str | None = None) -> Errors:
    """By the numbers' decimal digits: as floats, 19.99 is no multiple of 0.01. A type's library judges its floats."""
    if not validator.is_type(value, "number"):
        return
    if parser and float in (type(step), type(value)):
        try:
            _multiple_reader(parser, step)(render(value))
        except (ValueError, msgspec.DecodeError):
            yield ValidationError("is no multiple")
    elif Fraction(repr(value)) % Fraction(repr(step)):
        yield ValidationError("is no multiple")


@lru_cache(maxsize=1024)
def _multiple_reader(parser: str, step: float) -> Callable[[bytes], object]:
    if parser == "msgspec":
        return msgspec.json.Decoder(Annotated[float, msgspec.Meta(multiple_of=step)]).decode
    from pydantic import Field, TypeAdapter

    return TypeAdapter(Annotated[float, Field(multiple_of=step)]).validate_json


def required(validator: Any, names: list[str], value: Any, schema: Any) -> Errors:
    if isinstance(value, dict):
        yield from (ValidationError(REQUIRED, path=[name]) for name in names if name not in value)


def unique_items(validator: Any, unique: bool, value: Any, schema: Any) -> Errors:
    if unique and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError("must not repeat an item")


def _hashable(value: Any) -> object:
    """Equal where JSON Schema finds values equal: key order does not count, and 1 is 1.0 but is not true."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    # As text, since the hashes of numbers are easily made to collide.
    return render(int(value) if isinstance(value, float) and value.is_integer() else value)


def parsed_format(parser: str, validator: Any, name: str, value: Any, schema: Any) -> Errors:
    """In a portable schema, a format is judged by the library that will later read the value as its type."""
    if isinstance(value, LongFloat) and name == "decimal":
        value.is_decimal = True  # for RawCodec.mark_decimals
    elif isinstance(value, str) and (name in _FORMATS or name == "base64"):
        try:
            _reader(parser, name)(render(value))
        except (ValueError, msgspec.DecodeError):
            yield ValidationError(f"is not a valid {name}")


@cache
def _reader(parser: str, name: str) -> Callable[[bytes], object]:
    if parser == "msgspec" or name == "base64":
        return msgspec.json.Decoder(_FORMATS.get(name, bytes)).decode
    from pydantic import TypeAdapter

    return TypeAdapter(_FORMATS[name], config={"strict": True}).validate_json


def pattern_properties(validator: Any, rules: dict[str, Any], value: Any, schema: Any) -> Errors:
    if isinstance(value, dict):
        for rule, subschema in rules.items():
            yield from _check(validator, subschema, value, schema, (key for key in value if matches(rule, key)))


def additional_properties(validator: Any, subschema: Any, value: Any, schema: Any) -> Errors:
    if isinstance(value, dict):
        yield from _check(validator, subschema, value, schema, (key for key in value if not _declares(schema, key)))


def unevaluated_properties(validator: Any, subschema: Any, value: Any, schema: Any) -> Errors:
    if isinstance(value, dict):
        others = {keyword: rule for keyword, rule in schema.items() if keyword != "unevaluatedProperties"}
        evaluated = set(_evaluated(validator, others, value))
        yield from _check(validator, subschema, value, schema, (key for key in value if key not in evaluated))


def _check(validator: Any, subschema: Any, value: dict[str, Any], schema: Any, keys: Iterable[str]) -> Errors:
    for key in keys:
        if subschema is False:
            absent = (name for name in schema.get("properties", ()) if name not in value)
            yield ValidationError(unknown_field(key, absent), path=[key])
        else:
            yield from validator.descend(value[key], subschema, path=key)


def _declares(schema: Any, key: str) -> bool:
    return key in schema.get("properties", ()) or any(matches(p, key) for p in schema.get("patternProperties", ()))


def _evaluated(validator: Any, schema: Any, value: dict[str, Any]) -> Iterator[str]:
    """The keys that `schema`, or a part of it that applies to `value`, has a rule for."""
    if not isinstance(schema, dict):
        return
    if "additionalProperties" in schema or "unevaluatedProperties" in schema:
        yield from value
        return
    yield from (key for key in value if _declares(schema, key))

    # jsonschema has no public way to follow a reference from a keyword.
    for keyword in schema.keys() & {"$ref", "$dynamicRef", "$recursiveRef"}:
        target = validator._resolver.lookup(schema[keyword])
        yield from _evaluated(validator.evolve(_resolver=target.resolver), target.contents, value)

    def passes(part: Any) -> bool:
        return next(validator.descend(value, part), None) is None

    parts = [*schema.get("allOf", ()), *filter(passes, (*schema.get("anyOf", ()), *schema.get("oneOf", ())))]
    parts += [part for key, part in schema.get("dependentSchemas", {}).items() if key in value]
    if "if" in schema:
        parts += [schema["if"], schema.get("then")] if passes(schema["if"]) else [schema.get("else")]
    for part in parts:
        yield from _evaluated(validator, part, value)


REPLACED = {
    "pattern": pattern,
    "multipleOf": multiple_of,
    "required": required,
    "uniqueItems": unique_items,
    "patternProperties": pattern_properties,
    "additionalProperties": additional_properties,
    "unevaluatedProperties": unevaluated_properties,
}
