"""The errors that a step lists in `raises=`: recorded as data, and rebuilt from the record, live as on replay.

A record never names code to import or to run. It only chooses among the classes that the step lists today.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from ...model.errors import InvalidPayload, LimitExceeded, TryAgain
from ...model.failures import Outcome, storable
from ...model.settings import JSON, Settings
from ...user_code import ungrouped

Raises = Callable[[], Iterable[type[Exception]]]
"""It is asked only when a step has failed."""

_MOST_PARTS = 64


class _Raised(Struct):
    """`lineage` has the module and the name of the nearest class listed, and then of each of its bases."""

    lineage: list[tuple[str, str]]
    args: list[Any]
    attributes: dict[str, Any]


def listed_classes(given: type[Exception] | Iterable[type[Exception]] | Raises) -> Raises:
    if callable(given) and not isinstance(given, type):
        return given
    classes = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(cls, type) and issubclass(cls, Exception) for cls in classes):
        raise TypeError(f"raises takes classes of exceptions, as in raises=(KeyError,), got {given!r}")
    return lambda: classes


def record_raised(error: BaseException | None, raises: Raises, settings: Settings) -> Outcome:
    """What to add to a failed attempt's outcome: nothing, unless its error is of one of the classes."""
    if error is None or isinstance(error := ungrouped(error), TryAgain):
        return {}
    classes = set(raises())
    nearest = next((cls for cls in type(error).__mro__ if cls in classes), None)
    if nearest is None:
        return {}
    room = settings.max_payload_bytes

    def as_data(value: object) -> Any:
        nonlocal room
        text = JSON.encode(value, max_bytes=room, max_depth=settings.max_nesting)
        room -= len(text)
        return JSON.decode(text)

    raised = _Raised(_lineage(nearest), [], {})
    for value in error.args[:_MOST_PARTS]:
        try:
            raised.args.append(as_data(value))
        except (InvalidPayload, LimitExceeded):
            raised.args.append(storable(str(value)))
    for name, value in _attributes(error).items():
        with suppress(InvalidPayload, LimitExceeded):
            raised.attributes[name] = as_data(value)
    return {"raised": msgspec.json.encode(raised).decode(), "final": "1"}


def rebuild_raised(outcome: Outcome, raises: Raises) -> Exception | None:
    """None if the step lists neither its class nor a base. A class that a deploy has moved is found by its name."""
    if "raised" not in outcome:
        return None
    raised, classes = msgspec.json.decode(outcome["raised"], type=_Raised), list(raises())
    by_name = ([cls for cls in classes if cls.__qualname__ == name] for _, name in raised.lineage)
    if not (named := next(filter(None, by_name), None)):
        return None
    cls = min(named, key=lambda cls: len(set(_lineage(cls)) ^ set(raised.lineage)))
    try:
        error = cls.__new__(cls, *raised.args)  # Many an `__init__` takes other arguments than it leaves in `args`.
    except TypeError:
        return None
    error.args = tuple(raised.args)
    for name, value in raised.attributes.items():
        object.__setattr__(error, name, value)
    return error


def _lineage(cls: type) -> list[tuple[str, str]]:
    return [(each.__module__, each.__qualname__) for each in cls.__mro__ if issubclass(each, Exception)]


def _attributes(error: BaseException) -> dict[str, object]:
    state: Any = object.__getstate__(error)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    return {**(in_dict or {}), **(in_slots or {})}
