"""How a blocking object reaches its async twin, in whichever process it finds itself."""

import functools
import os
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Generator
from copy import copy
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from ..relay import Relay
from .connection import Connection, Errands

P = ParamSpec("P")
T = TypeVar("T")
Twin = TypeVar("Twin")

_END: Any = object()


class Connections:
    """One for each process, found by its id: a lock could be held at a fork, and uWSGI forks without Python's hooks."""

    def __init__(self, template: Relay) -> None:
        self.closed = False
        self._template = template
        self._by_pid: dict[int, Connection] = {}
        # At exit it stays open for other exit handlers and for daemon threads. The kernel closes it then.
        weakref.finalize(self, _let_go, self._by_pid).atexit = False

    def current(self) -> Connection:
        pid = os.getpid()
        connection = self._by_pid.get(pid) or self._by_pid.setdefault(pid, Connection(_another(self._template)))
        # Checked last, so that `close` either finds this connection or is seen here.
        if self.closed:
            raise RuntimeError("this BlockingRelay is closed: enter it again with `with`, or make another")
        return connection

    def close(self) -> None:
        self.closed = True
        if connection := self._by_pid.pop(os.getpid(), None):
            connection.close()


def _another(template: Relay) -> Relay:
    """A copy, since making one would read the environment again, and give a private `memory://` another server."""
    relay = copy(template)
    relay._subscriptions = set()
    return relay


def _let_go(by_pid: dict[int, Connection]) -> None:
    if connection := by_pid.get(os.getpid()):
        connection.begin_closing()


class Bridge(Generic[Twin]):
    """`find` makes the twin from an open `Relay` for each operation, so that nothing here belongs to one process."""

    def __init__(self, connections: Connections, find: Callable[[Relay], Twin]) -> None:
        self.connections, self._find = connections, find

    def to(self, find: Callable[[Twin], T]) -> "Bridge[T]":
        return Bridge(self.connections, lambda relay: find(self._find(relay)))

    def run(self, operation: Callable[[Twin], Awaitable[T]]) -> T:
        return self.connections.current().run(lambda relay: operation(self._find(relay)))

    def get(self, read: Callable[[Twin], T]) -> T:
        async def operation(twin: Twin) -> T:
            return read(twin)

        return self.run(operation)

    def iterate(self, begin: Callable[[Twin], AsyncIterator[T]], errands: Errands | None = None) -> Generator[T]:
        """It begins now, so that bad arguments fail here. The loop closes an async generator that is dropped."""
        return self._items(self.connections.current(), self.get(begin), errands)

    def _items(self, connection: Connection, items: AsyncIterator[T], errands: Errands | None) -> Generator[T]:
        while not connection.inherited:
            if (item := connection.run(lambda _: anext(items, _END), errands)) is _END:
                return
            yield item
        raise RuntimeError("this iterator was made before a fork, and belongs to the parent. Make another here.")


def blocking(method: Callable[Concatenate[Any, P], Awaitable[T]]) -> Callable[Concatenate[Any, P], T]:
    """The blocking form of a twin's method, for a class that has a `_bridge`."""

    @functools.wraps(method)
    def wait(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = self._bridge.run(lambda twin: method(twin, *args, **kwargs))
        return result

    return wait
