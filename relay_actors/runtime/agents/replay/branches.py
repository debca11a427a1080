"""Naming an agent's branches, and taking memory addresses out of the order in which they run.

asyncio keeps tasks and coroutines in sets, which iterate by address: a `TaskGroup` cancels in that order, `wait` gives
its results in it, and `as_completed` starts its coroutines in it. A replay has other addresses.
"""

import asyncio
import gc
import inspect
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from hashlib import blake2b
from types import FrameType, MethodType
from typing import Any

from ....model.errors import RelayError
from ....model.payloads import canonical

_ANCESTORS = 16


class Branch(asyncio.Task[Any]):
    """A task that hashes by its number, so a set of them has the same order on every replay.

    Its `path` is a digest of its parent's, its function's name, and its count among that parent's tasks of that name.
    """

    path = ""
    ancestry: tuple[str, ...] = ("",)  # The paths of its nearest ancestors, and its own.

    def __init__(self, number: int, coro: Coroutine[Any, Any, Any], **options: Any) -> None:
        self.number = number
        self._children: dict[str, int] = {}
        super().__init__(coro, **options)

    def __hash__(self) -> int:
        return self.number

    def descend_from(self, parent: "Branch") -> None:
        name = getattr(self.get_coro(), "__name__", "")
        count = parent._children[name] = parent._children.get(name, 0) + 1
        self.path = blake2b(f"{parent.path} {name} {count}".encode(), digest_size=6).hexdigest()
        self.ancestry = *parent.ancestry[-_ANCESTORS:], self.path

    def stand_for(self, parent: "Branch") -> None:
        """`wait_for` makes a task only before Python 3.12, so that one is no branch of its own."""
        self.path, self.ancestry, self._children = parent.path, parent.ancestry, parent._children


def made_by(caller: FrameType | None, *functions: str) -> FrameType | None:
    """The frame of one of those functions of asyncio, if it is what is making a task."""
    for frame in _in_asyncio(caller):
        if frame.f_code.co_qualname in functions:
            return frame
    return None


def _in_asyncio(frame: FrameType | None) -> Iterator[FrameType]:
    while frame and frame.f_globals.get("__name__") == "asyncio.tasks":
        yield frame
        if frame.f_code.co_flags & inspect.CO_COROUTINE:
            return  # What is further out only awaits it.
        frame = frame.f_back


def given_order(as_completed: FrameType) -> dict[int, int] | None:
    """By their ids, the places of the coroutines in what `as_completed` was given, if that has kept its order."""
    given = as_completed.f_locals.get("fs", as_completed.f_locals.get("aws"))
    return {id(each): place for place, each in enumerate(given)} if isinstance(given, Sequence | Mapping) else None


def holds_shared_lock(task: asyncio.Task[Any], function: Callable[..., Any]) -> bool:
    """Whether it is inside `async with` on a lock or a semaphore of a module, or of the closure of that function."""
    coro: Any = task.get_coro()
    while inspect.iscoroutine(coro):
        for each in gc.get_referents(coro):
            lock = each.__self__ if isinstance(each, MethodType) else each
            if isinstance(lock, asyncio.Semaphore) or (isinstance(lock, asyncio.Lock) and lock.locked()):
                cells = gc.get_referents(*(getattr(function, "__closure__", None) or ()))
                if coro.cr_frame and any(lock is other for other in (*coro.cr_frame.f_globals.values(), *cells)):
                    return True
        coro = coro.cr_await
    return False


def starting_order(coro: Coroutine[Any, Any, Any]) -> tuple[str, list[bytes]]:
    """A key that sorts coroutines which have not begun, by their functions and arguments."""
    return getattr(coro, "__qualname__", ""), [_fingerprint(each) for each in _arguments(coro)]


def are_interchangeable(one: Coroutine[Any, Any, Any], other: Coroutine[Any, Any, Any]) -> bool:
    """For two with the same `starting_order`."""
    return all(a is b or _fingerprint(a) for a, b in zip(_arguments(one), _arguments(other), strict=True))


def _arguments(coro: Coroutine[Any, Any, Any]) -> list[object]:
    return list(inspect.getcoroutinelocals(coro).values()) if inspect.iscoroutine(coro) else []


def _fingerprint(argument: object) -> bytes:
    try:
        return canonical(argument, format_1=True)
    except RelayError:
        # Handles and functions have names.
        return str(getattr(argument, "name", None) or getattr(argument, "__qualname__", "")).encode()
