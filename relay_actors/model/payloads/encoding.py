"""Encoding a value: write it, check that it reads back equal, then sort its sets if its type has any.

Writing, reading and comparing all run in native code, and prove the promise for every kind of value at once. Python
walks the value only when they disagree: to accept a dict that stands for a model, or to name what would be lost.
"""

from collections.abc import Awaitable, Iterable, Mapping, Set
from contextlib import suppress
from typing import Any

import msgspec

from ..errors import InvalidPayload, InvalidSchema, LimitExceeded
from .checks import Comparison, Loss, unwritable
from .codec import Codec
from .defaults import with_unset_marked
from .json_text import check_limits, parse, parse_exact, render, too_deep
from .messages import Path, invalid_at, issue, nested_at, refuse_any, show
from .records import SEQUENCES, fields_of, is_record
from .registry import codec_for
from .sets import with_sets_sorted
from .strict import refuse_dropped

_UNREAD: Any = object()


def encode(codec: Codec, value: Any, max_bytes: int, max_depth: int, mark_unset: bool = False) -> bytes:
    data, read, equal = b"", _UNREAD, False
    try:
        data = codec.dump(value)
        if len(data) > max_depth or len(data) > max_bytes:
            check_limits(data, max_bytes, max_depth)
        read = codec.load(data)
        equal = bool(codec.equal(read, value))
    except Exception as error:  # from a serializer or an __eq__ too: the walk below finds out where and why
        if isinstance(error, LimitExceeded) or (isinstance(error, InvalidPayload) and _is_plain(value, data)):
            raise
    if not equal:
        try:
            if is_record(value) or not _is_plain(value, data):
                refuse_any(unwritable(value, max_depth))
            # With no losses it is equal in all but name: its class has no __eq__, say.
            if read is _UNREAD or any(Comparison().losses(value, read)):
                data, read = _convert(codec, value)
        except RecursionError:
            raise too_deep(max_depth) from None
        check_limits(data, max_bytes, max_depth)
    if codec.has_sets:
        data = with_sets_sorted(data, read)
    if mark_unset and (codec.has_unset or not equal):
        # A dict that stands for a model has become one only in `read`; a model given as `Any` is one only in `value`.
        data = with_unset_marked(data, value) if equal else with_unset_marked(data, value, read)
        check_limits(data, max_bytes, max_depth)
    return data


def _convert(codec: Codec, value: Any) -> tuple[bytes, Any]:
    """The JSON and the typed value that `value` stands for, so that a dict and its instance are stored alike."""
    if type(value) is msgspec.Raw:  # JSON text, whose numbers keep their digits for a reader that takes a Decimal
        given, _ = parse_exact(bytes(value))
        read = codec.load(data := render(given))
        if not codec.is_typed:
            return data, read
        refuse_dropped(codec, given, read)
        return _round_trip(codec, read, Comparison()), read
    read = codec.load(render(given := _to_json(value, ())))
    if codec.is_typed and not is_record(value):
        refuse_dropped(codec, given, read)
    _refuse_losses(Comparison(stand_ins=True, has_any=codec.has_any).losses(value, read))
    return _round_trip(codec, read, Comparison()), read


def _to_json(value: Any, path: Path) -> Any:
    """`value` as plain JSON, each part by its own class."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, (*SEQUENCES, Set)) and not is_record(value):
        return [_to_json(item, (*path, index)) for index, item in enumerate(value)]
    if isinstance(value, Mapping) and not is_record(value):
        return {_key(key, path): _to_json(item, (*path, str(key))) for key, item in value.items()}
    return json_by_class(value, path)


def json_by_class(value: Any, path: Path) -> Any:
    """A record, or a scalar such as a datetime, as plain JSON, checked against its own class."""
    if type(value) is object:  # a sentinel; as a type, `object` means Any
        raise invalid_at(path, "must be JSON or a payload type: got object")
    try:
        codec = codec_for(type(value))
    except InvalidSchema as error:
        for scalar in (str, int, float):
            if isinstance(value, scalar):  # such as NumPy's float64
                return parse(render(scalar(value)))
        reason = str(error) if is_record(value) else f"got {type(value).__name__}"
        if isinstance(value, Awaitable):
            reason += " (is an `await` missing?)"
        raise invalid_at(path, f"must be JSON or a payload type: {reason}") from None
    try:
        data = _round_trip(codec, value, Comparison(has_any=codec.has_any, as_json=True))
    except InvalidPayload as error:
        raise nested_at(path, error) from None
    return parse(with_sets_sorted(data, value) if codec.has_sets else data)


def _round_trip(codec: Codec, value: Any, comparison: Comparison) -> bytes:
    try:
        data = codec.dump(value)
    except Exception as error:
        for field in fields_of(value.__class__) or ():  # the libraries do not say which field it was
            _to_json(getattr(value, field.name, None), (field.key,))
        raise invalid_at((), f"cannot be written as JSON: {error}") from error
    _refuse_losses(comparison.losses(value, codec.load(data)))
    return data


def _key(key: Any, path: Path) -> str:
    plain = _to_json(key, path)
    if isinstance(plain, (list, dict)):
        raise invalid_at(path, f"must have string keys, got {show(key)}")
    return plain if isinstance(plain, str) else render(plain).decode()


def _refuse_losses(losses: Iterable[Loss]) -> None:
    refuse_any(issue(path, why) for path, why, pair in losses if not pair or _to_json(pair[0], path) != pair[1])


def _is_plain(value: Any, data: bytes) -> bool:
    """Whether `data` is all there is to `value`, so that a walk would find nothing unwritable in it."""
    with suppress(Exception):
        return bool(parse(data) == value)
    return False
