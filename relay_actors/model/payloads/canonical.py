"""The canonical form: one spelling for each value, for digests and for telling a repeat from a conflict.

Agents' logs hold digests of this form, so a change to it blocks every agent that is under way.
"""

from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from operator import attrgetter
from typing import Any

import msgspec

from ..errors import InvalidPayload
from .checks import scalar_error
from .encoding import json_by_class
from .json_text import render, too_deep
from .messages import Path, invalid_at
from .records import SEQUENCES, Field, extras_of, fields_of, is_model, is_root_model, tags_of
from .sets import sorted_json

# Above any payload's limit plus the wrapping of a step's arguments, and within Python's stack.
_MAX_DEPTH = 256


def canonical(value: Any, *, format_1: bool = False) -> bytes:
    """JSON with keys and sets sorted, and whole floats as integers.

    A field that holds its default is left out, so that a class can gain one. It stays where it tells two values apart:
    as a union's tag, or as a field that a model was given. `format_1` leaves those out too, as logs of that format did.
    """
    try:
        return render(_reduce(value, (), format_1))
    except RecursionError:
        raise too_deep(_MAX_DEPTH) from None


def canonical_call(args: Iterable[bytes], kwargs: Mapping[str, bytes]) -> bytes:
    """From each argument's form, that of `args`; or of `[args, kwargs]`, if there are any of the second."""
    listed = [*map(msgspec.Raw, args)]
    return render([listed, {name: msgspec.Raw(kwargs[name]) for name in sorted(kwargs)}] if kwargs else listed)


def _reduce(value: Any, path: Path, format_1: bool) -> Any:
    cls: Any = type(value)
    if value is None or cls is bool or (cls is str and value.isascii()) or (cls is int and value.bit_length() < 64):
        return value
    if cls in (str, int, float):
        if error := scalar_error(value):
            raise invalid_at(path, error)
        return int(value) if cls is float and value.is_integer() else value
    if len(path) > _MAX_DEPTH:
        raise too_deep(_MAX_DEPTH)
    if isinstance(value, SEQUENCES):
        return [_reduce(item, (*path, index), format_1) for index, item in enumerate(value)]
    if cls is dict:
        return _mapping(value, path, format_1)
    if fields_of(cls) is not None:
        return _reduce(value.root, path, format_1) if is_root_model(value) else _record(value, path, format_1)
    if isinstance(value, Mapping):
        return _mapping(value, path, format_1)
    if isinstance(value, Set):
        return sorted_json([_reduce(item, (*path, index), format_1) for index, item in enumerate(value)])
    if isinstance(value, Enum):
        return _reduce(value.value, path, format_1)
    if error := scalar_error(value):
        raise invalid_at(path, error)
    return _reduce(json_by_class(value, path), path, format_1)


def _mapping(value: Mapping[Any, Any], path: Path, format_1: bool) -> dict[str, Any]:
    reduced = {}
    for key, item in value.items():
        name = key if type(key) is str and key.isascii() else _reduce(key, path, format_1)
        name = name if type(name) is str else render(name).decode()
        if name in reduced:
            raise invalid_at((*path, name), "is there twice, once its keys are written as strings")
        reduced[name] = _reduce(item, (*path, name), format_1)
    return dict(sorted(reduced.items())) if len(reduced) > 1 else reduced


def _record(record: Any, path: Path, format_1: bool) -> dict[str, Any]:
    reduced = {}
    given = () if format_1 else getattr(record, "__pydantic_fields_set__", ())
    for field, default in _fields_and_defaults(record.__class__, format_1):
        if (value := getattr(record, field.name, msgspec.UNSET)) is not msgspec.UNSET:
            try:
                item = _reduce(value, (*path, field.key), format_1)
            except InvalidPayload as error:
                item = _as_serialized(record, field.key, error, path, format_1)
            if default is None or field.name in given or render(item) != default:
                reduced[field.key] = item
    if isinstance(record, msgspec.Struct):
        config = record.__struct_config__
        others = {config.tag_field: config.tag} if config.tag_field else {}
    else:
        others = (extras := extras_of(record)) and _mapping(extras, path, format_1)
    return dict(sorted((others | reduced).items())) if others else reduced


def _as_serialized(record: Any, key: str, error: InvalidPayload, path: Path, format_1: bool) -> Any:
    """A model may have a serializer for a field that is no payload by itself."""
    if is_model(type(record)):
        with suppress(InvalidPayload, KeyError, TypeError):
            return _reduce(json_by_class(record, path)[key], (*path, key), format_1)
    raise error


@lru_cache(maxsize=4096)
def _fields_and_defaults(cls: type, format_1: bool) -> list[tuple[Field, bytes | None]]:
    """In the order of their keys."""
    fields, tags = sorted(fields_of(cls) or (), key=attrgetter("key")), () if format_1 else tags_of(cls)
    return [(field, None if field.name in tags else _default(field, format_1)) for field in fields]


def _default(field: Field, format_1: bool) -> bytes | None:
    try:
        if field.factory is None:
            return None if field.default is msgspec.NODEFAULT else canonical(field.default, format_1=format_1)
        made = _reduce(field.factory(), (), format_1)
    except Exception:  # a default that is no payload equals no payload
        return None
    # A factory of scalars is a clock or a source of ids: what it gives here, it would not give in the next process.
    return render(made) if isinstance(made, (list, dict)) or field.factory in (str, int, float, bool) else None
