"""The errors that a step lists in `raises=`: recorded as data, and rebuilt from the record, live as on replay.

A record never names code to import or to run. It only chooses among the classes that the step lists today.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from ...model.errors import InvalidPayload, LimitExceeded, TryAgain
from ...model.failures import Outcome, storable
from ...model.settings import JSON, Settings
from ...user_code import ungrouped

Raises = tuple[type[Exception], ...]

_MOST_PARTS = 64


class _Raised(Struct):
    module: str
    name: str
    args: list[Any]
    attributes: dict[str, Any]


def listed_classes(given: type[Exception] | Iterable[type[Exception]]) -> Raises:
    classes = tuple(given) if isinstance(given, Iterable) else (given,)
    if not all(isinstance(cls, type) and issubclass(cls, Exception) for cls in classes):
        raise TypeError(f"raises takes classes of exceptions, as in raises=(KeyError,), got {given!r}")
    return classes


def record_raised(error: BaseException | None, classes: Raises, settings: Settings) -> Outcome:
    """What to add to a failed attempt's outcome: nothing, unless its error is of one of the classes."""
    if error is None or isinstance(error := ungrouped(error), TryAgain):
        return {}
    nearest = next((cls for cls in type(error).__mro__ if cls in classes), None)
    if nearest is None:
        return {}
    room = settings.max_payload_bytes

    def as_data(value: object) -> Any:
        nonlocal room
        text = JSON.encode(value, max_bytes=room, max_depth=settings.max_nesting)
        room -= len(text)
        return JSON.decode(text)

    raised = _Raised(nearest.__module__, nearest.__qualname__, [], {})
    for value in error.args[:_MOST_PARTS]:
        try:
            raised.args.append(as_data(value))
        except (InvalidPayload, LimitExceeded):
            raised.args.append(storable(str(value)))
    for name, value in _attributes(error).items():
        with suppress(InvalidPayload, LimitExceeded):
            raised.attributes[name] = as_data(value)
    return {"raised": msgspec.json.encode(raised).decode(), "final": "1"}


def rebuild_raised(outcome: Outcome, classes: Raises) -> Exception | None:
    """None if the step does not list its class. A class that a deploy has moved is found by its name."""
    if "raised" not in outcome:
        return None
    raised = msgspec.json.decode(outcome["raised"], type=_Raised)
    named = [cls for cls in classes if cls.__qualname__ == raised.name]
    if not named:
        return None
    cls = max(named, key=lambda cls: cls.__module__ == raised.module)
    try:
        error = cls.__new__(cls, *raised.args)  # Many an `__init__` takes other arguments than it leaves in `args`.
    except TypeError:
        return None
    error.args = tuple(raised.args)
    for name, value in raised.attributes.items():
        object.__setattr__(error, name, value)
    return error


def _attributes(error: BaseException) -> dict[str, object]:
    state: Any = object.__getstate__(error)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    return {**(in_dict or {}), **(in_slots or {})}
