"""What JSON would lose: values that no type can carry, and differences between a value and what was read back."""

import math
import sys
from collections.abc import Iterator, Mapping, Set
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from ..errors import Issue
from .json_text import too_deep
from .messages import UNKNOWN_FIELD, Path, issue, show
from .records import SEQUENCES, field_values, is_record, is_root_model

_SCALARS = (str, int, float, bool, type(None))
_JSON = (*_SCALARS, list, dict)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# msgspec and pydantic read no longer integers, whatever the interpreter's own limit is set to.
_MAX_DIGITS = sys.int_info.default_max_str_digits
_INTEGERS = (-(10 ** (_MAX_DIGITS - 1)), 10**_MAX_DIGITS)


def scalar_error(value: object) -> str | None:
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


def unwritable(value: Any, max_depth: int, path: Path = ()) -> Iterator[Issue]:
    """NaN, lone surrogates and endless integers. Raises `LimitExceeded` past `max_depth`, which also ends a cycle."""
    if is_root_model(value):
        yield from unwritable(field_values(value).get("root"), max_depth, path)
    elif is_record(value):
        yield from unwritable(field_values(value), max_depth, path)
    elif error := scalar_error(value):
        yield issue(path, error)
    elif isinstance(value, (*SEQUENCES, Mapping, Set)):
        if len(path) >= max_depth:
            raise too_deep(max_depth)
        keyed = isinstance(value, Mapping)
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            if keyed and (error := scalar_error(key)):
                yield issue(path, f"has a key that {error}")
            else:
                yield from unwritable(item, max_depth, (*path, str(key) if keyed else key))


class Loss(NamedTuple):
    """A place where a value was not read back as it was sent."""

    path: Path
    message: str
    # (sent, read), where a typed value came back as plain JSON. That is no loss if it is the value's own JSON.
    untyped: tuple[Any, Any] | None = None


class Comparison(NamedTuple):
    """Finds losses. By default any difference is one; the fields name the differences that are meant."""

    # JSON stands for a typed value: a dict for a model, a string for a datetime. Not inside an instance.
    stand_ins: bool = False
    # The type has an `Any`, where a typed value is read back as its JSON. Not inside an instance, unless...
    has_any: bool = False
    # ...the instance itself will be read back as plain JSON.
    as_json: bool = False

    def losses(self, sent: Any, read: Any, path: Path = ()) -> Iterator[Loss]:
        if _equal(sent, read):
            return
        if hasattr(sent, "get_secret_value"):
            yield Loss(path, "is a secret, which would be stored masked. Pass its name, and look it up where needed")
        elif is_record(sent) and _unparametrized(sent) is _unparametrized(read):
            yield from (self if self.as_json else Comparison())._instances(sent, read, path)
        elif self.stand_ins and is_record(read) and not is_record(sent):
            yield from self._stand_in(sent, read, path)
        elif isinstance(sent, Mapping) and isinstance(read, Mapping):
            yield from self._mappings(sent, read, path)
        elif self._same_sequence(sent, read):
            for index, (ours, theirs) in enumerate(zip(sent, read, strict=False)):
                yield from self.losses(ours, theirs, (*path, index))
        elif type(sent) in _JSON:
            rounded = type(sent) is int and type(read) is float
            deduplicated = type(sent) is list and isinstance(read, Set) and len(sent) > len(read)
            if rounded or deduplicated or not self.stand_ins:
                yield Loss(path, _change(sent, read))
        elif not self.has_any or type(read) not in _JSON or isinstance(sent, (Set, bytes, bytearray, memoryview)):
            yield Loss(path, _change(sent, read))
        elif self.as_json:
            yield Loss(path, _change(sent, read), untyped=(sent, read))

    def _instances(self, sent: Any, read: Any, path: Path) -> Iterator[Loss]:
        if is_root_model(sent):
            yield from self.losses(field_values(sent).get("root"), read.root, path)
            return
        # A field that `model_construct` left unset takes its default.
        yield from self._mappings(field_values(sent), field_values(read), path)
        private = getattr(read, "__pydantic_private__", None) or {}
        for name, value in (getattr(sent, "__pydantic_private__", None) or {}).items():
            if not self.as_json and (name not in private or not _equal(value, private[name])):
                yield Loss((*path, name), "is a private attribute, which would be lost")

    def _stand_in(self, sent: Any, read: Any, path: Path) -> Iterator[Loss]:
        if is_root_model(read):
            yield from self.losses(sent, read.root, path)
        elif isinstance(sent, Mapping):
            # What plain JSON means is for the type and its validators to say.
            for key, theirs in field_values(read).items():
                if not _is_json(sent.get(key)):
                    yield from self.losses(sent[key], theirs, (*path, key))

    def _mappings(self, sent: Mapping[Any, Any], read: Mapping[Any, Any], path: Path) -> Iterator[Loss]:
        # Keys that stand for typed ones, "1" for 1, keep their order.
        typed = self.stand_ins and len(sent) == len(read) and not any(type(key) is str for key in read)
        for (key, item), twin in zip(sent.items(), read if typed else sent, strict=True):
            if twin in read:
                yield from self.losses(item, read[twin], (*path, str(key)))
            elif isinstance(key, str):
                yield Loss((*path, key), f"{UNKNOWN_FIELD}, and would be lost")
            else:
                yield Loss(path, f"must have string keys unless its type declares others, got {show(key)}")

    def _same_sequence(self, sent: Any, read: Any) -> bool:
        if not (isinstance(sent, SEQUENCES) and isinstance(read, SEQUENCES)):
            return False
        if self.stand_ins:
            return len(sent) <= len(read)  # a NamedTuple fills in its defaults
        return len(sent) == len(read) and (self.has_any or type(sent) is type(read))


def _unparametrized(value: object) -> Any:
    """The class without its type arguments: pydantic makes `Box[int]` a subclass of `Box`."""
    return getattr(type(value), "__pydantic_generic_metadata__", {}).get("origin") or type(value)


def _is_json(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str for key in value) and all(map(_is_json, value.values()))
    return all(map(_is_json, value)) if type(value) is list else type(value) in _SCALARS


def _equal(sent: Any, read: Any) -> bool:
    if isinstance(sent, datetime) and isinstance(read, datetime) and sent.tzinfo and read.tzinfo:
        # In the hour that daylight saving repeats, a time equals no time of another zone, not even its own instant.
        return sent - _EPOCH == read - _EPOCH
    try:
        return bool(sent == read)
    except Exception:  # an array's == has no truth value
        return False


def _change(sent: Any, read: Any) -> str:
    if type(sent) is type(read) and isinstance(sent, (*SEQUENCES, Set)):
        return "would be read back with other items"
    if type(sent) is type(read) or (type(sent) in _SCALARS and type(read) in _SCALARS):
        return f"would be read back as {show(read)}, not {show(sent)}"
    return f"would be read back as {type(read).__name__}, not {type(sent).__name__}"
