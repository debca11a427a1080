"""Taking memory addresses out of the order in which an agent's branches run.

asyncio keeps tasks and coroutines in sets, which iterate by address: a `TaskGroup` cancels in that order, `wait` gives
its results in it, and `as_completed` starts its coroutines in it. A replay has other addresses.
"""

import asyncio
import inspect
from collections.abc import Coroutine
from types import FrameType
from typing import Any

from ....model.errors import RelayError
from ....model.payloads import canonical


class Branch(asyncio.Task[Any]):
    """A task that hashes by its number, so a set of them has the same order on every replay."""

    def __init__(self, number: int, coro: Coroutine[Any, Any, Any], **options: Any) -> None:
        self._number = number
        super().__init__(coro, **options)

    def __hash__(self) -> int:
        return self._number


def is_as_completed(caller: FrameType | None) -> bool:
    """Whether a task is being made by `asyncio.as_completed`, which has lost the order that it was given."""
    while caller and caller.f_globals.get("__name__") == "asyncio.tasks":
        if caller.f_code.co_qualname.startswith(("as_completed", "_AsCompletedIterator")):
            return True
        caller = caller.f_back
    return False


def starting_order(coro: Coroutine[Any, Any, Any]) -> tuple[str, list[bytes]]:
    """A key that sorts coroutines which have not begun, by their functions and arguments."""
    arguments = inspect.getcoroutinelocals(coro).values() if inspect.iscoroutine(coro) else ()
    return getattr(coro, "__qualname__", ""), [_fingerprint(each) for each in arguments]


def _fingerprint(argument: object) -> bytes:
    try:
        return canonical(argument)
    except RelayError:
        # Handles and functions have names.
        return str(getattr(argument, "name", None) or getattr(argument, "__qualname__", "")).encode()
