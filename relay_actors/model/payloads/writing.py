"""Writes a value only if it reads back equal.

Dumping, loading and comparing all run in native code, and prove the promise for every kind of value at once. Python
walks the value only when they disagree: to accept a dict that stands for a model, or to name what would be lost.
"""

from collections.abc import Awaitable, Iterator, Mapping, Set
from itertools import chain
from typing import Any

from ..errors import InvalidPayload, InvalidSchema, Issue
from .choice import codec_for
from .codec import Codec
from .comparison import Comparison
from .faults import SEQUENCES, faults
from .records import fields_of
from .sets import with_sets_sorted
from .text import check_limits, parse, render, too_deep
from .wording import Path, beneath, invalid, refusal, show


def write(codec: Codec, value: Any, max_bytes: int, max_depth: int) -> bytes:
    try:
        data = codec.dump(value)
    except Exception:  # the careful way finds out where and why
        data = None
    if data is not None:
        if len(data) > max_depth or len(data) > max_bytes:
            check_limits(data, max_bytes, max_depth)
        try:
            read = codec.load(data)
            if read == value:
                return with_sets_sorted(data, read) if codec.has_sets else data
        except InvalidPayload:
            if _is_plain(value, data):
                raise
        except Exception:  # from a user's __eq__
            pass
    try:
        _refuse(faults(value, max_depth))
        data, read = _write_carefully(codec, value, data)
    except RecursionError:
        raise too_deep(max_depth) from None
    check_limits(data, max_bytes, max_depth)
    return with_sets_sorted(data, read) if codec.has_sets else data


def _write_carefully(codec: Codec, value: Any, dumped: bytes | None) -> tuple[bytes, Any]:
    try:
        # Equal in all but name: its class has no __eq__, say.
        if dumped is not None and not any(Comparison().losses(value, read := codec.load(dumped))):
            return dumped, read
    except InvalidPayload:
        pass
    read = codec.load(render(to_json(value, ())))
    _refuse(Comparison(shaped=True, untyped=codec.has_any).losses(value, read))
    # Written from the typed value, so that a dict and the instance it stands for are stored alike.
    return _round_trip(codec, read, Comparison()), read


def to_json(value: Any, path: Path) -> Any:
    """`value` as plain JSON, each part by its runtime type."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if fields_of(value) is None:
        if isinstance(value, (*SEQUENCES, Set)):
            return [to_json(item, (*path, index)) for index, item in enumerate(value)]
        if isinstance(value, Mapping):
            return {_key(key, path): to_json(item, (*path, str(key))) for key, item in value.items()}
    return parse(write_by_class(value, path))


def write_by_class(value: Any, path: Path) -> bytes:
    """The JSON of a record, or of a scalar such as a datetime, checked against its own class."""
    if type(value) is object:  # a sentinel; as a type, `object` means Any
        raise refusal(path, "must be JSON or a payload type: got object")
    try:
        codec = codec_for(type(value))
    except InvalidSchema as error:
        for scalar in (str, int, float):
            if isinstance(value, scalar):  # such as NumPy's float64
                return render(scalar(value))
        reason = str(error) if fields_of(value) is not None else f"got {type(value).__name__}"
        if isinstance(value, Awaitable):
            reason += " (is an `await` missing?)"
        raise refusal(path, f"must be JSON or a payload type: {reason}") from None
    try:
        data = _round_trip(codec, value, Comparison(untyped=codec.has_any, to_json=to_json))
    except InvalidPayload as error:
        raise beneath(path, error) from None
    return with_sets_sorted(data, value) if codec.has_sets else data


def _round_trip(codec: Codec, value: Any, comparison: Comparison) -> bytes:
    try:
        data = codec.dump(value)
    except Exception as error:
        for field in fields_of(value) or ():  # the libraries do not say which field it was
            to_json(getattr(value, field.name, None), (field.key,))
        raise refusal((), f"cannot be written as JSON: {error}") from error
    _refuse(comparison.losses(value, codec.load(data)))
    return data


def _key(key: Any, path: Path) -> str:
    plain = to_json(key, path)
    if isinstance(plain, (list, dict)):
        raise refusal(path, f"must have string keys, got {show(key)}")
    return plain if isinstance(plain, str) else render(plain).decode()


def _is_plain(value: Any, data: bytes) -> bool:
    try:
        return bool(parse(data) == value)
    except Exception:
        return False


def _refuse(issues: Iterator[Issue]) -> None:
    if first := next(issues, None):
        raise invalid(chain([first], issues))
