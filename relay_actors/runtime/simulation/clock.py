"""A clock that runs in real time, and can also be put forward."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from ...store.clock import Clock
from ..agents.replay.operation import Step, running_step

T = TypeVar("T")

# A handler's own tasks inherit it, so their waits count as the handler's.
_attended: ContextVar[asyncio.Task[Any] | None] = ContextVar("attended", default=None)


class SkippingClock(Clock):
    """`on_return` hears that users' code has ended, before the engine does: its task, what it was, and its step."""

    def __init__(self, on_return: Callable[[asyncio.Task[Any], str, Step | None], None]) -> None:
        self._on_return = on_return
        self._offset = time.time() - time.monotonic()
        self._alarms: dict[asyncio.Timeout, float] = {}
        self._running: dict[asyncio.Task[Any], Step | None] = {}
        self._waits: Counter[asyncio.Task[Any] | None] = Counter()

    def time(self) -> float:
        return time.monotonic() + self._offset

    def next_alarm(self) -> float | None:
        return min((due for limit, due in self._alarms.items() if not limit.expired()), default=None)

    def advance(self, seconds: float) -> None:
        self._offset += seconds
        for limit, due in self._alarms.items():
            if not limit.expired():
                limit.reschedule(asyncio.get_running_loop().time() + due - self.time())

    def working(self) -> list[str]:
        """The users' code that is running, and that waits neither for this clock nor for other work."""
        return sorted(
            task.get_name()
            for task, step in self._running.items()
            if not self._waits[task] and not (step and (step.operations or step.background))
        )

    async def sleep(self, seconds: float) -> None:
        with self.waiting(), suppress(TimeoutError):
            async with self.timeout(seconds):
                await asyncio.Future()

    @asynccontextmanager
    async def timeout(self, seconds: float | None) -> AsyncIterator[asyncio.Timeout]:
        async with asyncio.timeout(seconds) as limit:
            if seconds is not None:
                self._alarms[limit] = self.time() + seconds
            try:
                yield limit
            finally:
                self._alarms.pop(limit, None)

    async def attend(self, work: Awaitable[T], what: str) -> T:
        task: asyncio.Task[Any] = asyncio.current_task()  # type: ignore[assignment]
        step = self._running[task] = running_step.get()
        _attended.set(task)
        try:
            return await work
        finally:
            del self._running[task]
            if not task.cancelling():
                self._on_return(task, what, step)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        task = _attended.get()
        self._waits[task] += 1
        try:
            yield
        finally:
            self._waits[task] -= 1
            if not self._waits[task]:
                del self._waits[task]
