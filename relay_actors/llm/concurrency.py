"""The two asyncio helpers that a turn is built from."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from typing import Any, Generic, TypeVar

from relay_actors.llm.errors import TurnEnded

T = TypeVar("T")


class Broadcast(Generic[T]):
    """A growing list that any number of readers can follow from its start, each at its own pace."""

    def __init__(self) -> None:
        self.items: list[T] = []
        self.closed = False
        self._error: Exception | None = None
        self._changed = asyncio.Event()

    def push(self, item: T) -> None:
        self.items.append(item)
        self._changed.set()

    def close(self, error: Exception | None = None) -> None:
        if not self.closed:
            self.closed, self._error = True, error
            self._changed.set()

    async def batches(self) -> AsyncIterator[list[T]]:
        seen = 0
        while seen < len(self.items) or not self.closed:
            if batch := self.items[seen:]:
                seen += len(batch)
                yield batch
            else:
                self._changed.clear()
                await self._changed.wait()
        if self._error:
            raise self._error

    async def follow(self) -> AsyncIterator[T]:
        async for batch in self.batches():
            for item in batch:
                yield item

    async def wait(self) -> None:
        async for _ in self.batches():
            pass


class Tasks:
    """Owns what a turn runs in the background. A TaskGroup cannot, since a turn yields to its caller meanwhile."""

    def __init__(self) -> None:
        self._running: dict[asyncio.Task[Any], None] = {}  # Ordered, so that a replay cancels in the same order.
        self.cancelled = False

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running[task] = None
        task.add_done_callback(self._forget)
        if self.cancelled:
            task.cancel()
        return task

    async def result(self, task: asyncio.Task[T]) -> T:
        """Unlike `await task`, this keeps the caller's cancellation apart from the turn's abort."""
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            task.cancel()
            raise
        if task.cancelled():
            raise TurnEnded("the turn was aborted", "aborted")
        return task.result()

    def cancel(self) -> None:
        self.cancelled = True
        for task in self._running:
            task.cancel()

    async def drain(self) -> None:
        if others := self._running.keys() - {asyncio.current_task()}:
            await asyncio.wait(others)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        del self._running[task]
        if not task.cancelled():
            task.exception()  # It reaches the caller through `result` or a broadcast; asyncio need not log it.
