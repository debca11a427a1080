"""The way back from a plain `def` handler's thread to the worker's event loop."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")


class Portal:
    """It lasts for one attempt. A thread cannot be cancelled, so closing this cancels what the thread waits for."""

    def __init__(self) -> None:
        self._loop, self._closed = asyncio.get_running_loop(), False
        self._tasks: set[asyncio.Task[Any]] = set()

    def serve(self, fn: Callable[[], T]) -> T:
        """Call the handler. This runs in its thread, so no code on the loop finds the portal."""
        current_portal.set(self)
        return fn()

    def close(self) -> None:
        self._closed = True
        for task in self._tasks:
            task.cancel()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Raises `concurrent.futures.CancelledError` once it is closed."""
        if self._closed:  # The loop may have stopped too, and would never answer.
            work.close()
            raise CancelledError
        return asyncio.run_coroutine_threadsafe(self._unless_closed(work), self._loop).result()

    async def _unless_closed(self, work: Coroutine[Any, Any, T]) -> T:
        if self._closed:
            work.close()
            raise asyncio.CancelledError
        task: asyncio.Task[Any] = asyncio.current_task()  # type: ignore[assignment]
        self._tasks.add(task)
        current_portal.set(None)  # On the loop, waiting through it would never end.
        try:
            return await work
        finally:
            self._tasks.remove(task)


current_portal: ContextVar[Portal | None] = ContextVar("current_portal", default=None)
