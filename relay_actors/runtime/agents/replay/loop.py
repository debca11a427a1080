"""The event loop that an agent's function runs on.

It runs only when it is told to, until every branch is blocked, and has no I/O. So what the function does depends on
nothing but the order in which outcomes are given to it, and `gather`, `TaskGroup` and `as_completed` replay as they
ran. Its timers are recorded operations, so `asyncio.sleep` and `asyncio.timeout` replay too.
"""

import asyncio
import logging
import sys
from collections import deque
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import Context, copy_context
from itertools import count
from typing import Any, NoReturn

from .branches import Branch, is_as_completed, starting_order

log = logging.getLogger("relay_actors")

_SLICE = 2000
_CANCELLATIONS = 20


class _Callback:
    __slots__ = ("args", "context", "fn", "timer")

    def __init__(self, fn: Callable[..., object], args: tuple[Any, ...], context: Context | None) -> None:
        self.fn: Callable[..., object] | None = fn
        self.args, self.context = args, copy_context() if context is None else context  # An empty one is falsy.
        self.timer: asyncio.Future[Any] | None = None

    def cancel(self) -> None:
        self.fn = None
        if self.timer:
            self.timer.cancel()

    def cancelled(self) -> bool:
        return self.fn is None


def _belongs_in_a_step(*_: object, **__: object) -> NoReturn:
    raise RuntimeError(
        "an agent's own code is replayed, so it cannot do I/O or start threads: do that in ctx.step(...)"
    )


# To a type checker the base is abstract, but only what tasks and futures call is needed here.
_Base: Any = asyncio.AbstractEventLoop


class AgentLoop(_Base):  # type: ignore[misc]
    """`wake` is called when something outside has made work for it. `start_timer` starts a recorded delay."""

    def __init__(
        self,
        outer: asyncio.AbstractEventLoop,
        wake: Callable[[], None],
        start_timer: Callable[[float], asyncio.Future[Any]],
    ) -> None:
        self._outer, self._wake = outer, wake
        self._start_timer: Callable[[float], asyncio.Future[Any]] | None = start_timer
        self._ready: deque[_Callback] = deque()
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._numbers = count()
        self._unordered: list[tuple[Any, _Callback]] = []
        self._time = 0.0
        self._running = False

    def run_ready(self) -> bool:
        """Run until every branch is blocked. False if it stopped early, to let the outer loop turn."""
        if not self._ready:
            return True
        driver = asyncio.current_task(self._outer)
        if driver:
            asyncio._leave_task(self._outer, driver)
        asyncio._set_running_loop(self)
        self._running = True
        try:
            for _ in range(_SLICE):
                if not self._ready:
                    break
                callback = self._ready.popleft()
                if callback.fn:
                    try:
                        callback.context.run(callback.fn, *callback.args)
                    except SystemExit:
                        pass  # Its task has it too, and the agent fails with it.
                    except Exception:
                        log.exception("A callback in an agent failed")
                del callback  # On Python 3.12 a cancelled branch's error keeps this frame, which must not keep it.
                if self._unordered:
                    self._ready.extend(start for _, start in sorted(self._unordered, key=lambda each: each[0]))
                    self._unordered.clear()
        finally:
            self._running = False
            asyncio._set_running_loop(self._outer)
            if driver:
                asyncio._enter_task(self._outer, driver)
        return not self._ready

    def close(self) -> None:
        """Unwind every branch. A `finally` block that awaits is cancelled again, and its timers never fire."""
        self._start_timer = None
        for _ in range(_CANCELLATIONS):
            if not self._tasks:
                break
            tasks = list(self._tasks)
            for task in tasks:
                task.cancel()
            # More branches take more slices to unwind; one that never blocks must not take them all.
            for _ in tasks:
                if self.run_ready():
                    break
            for task in tasks:
                if task.cancelled():
                    # Asking makes it drop its error, whose frames would keep the whole agent for the collector.
                    with suppress(asyncio.CancelledError):
                        task.result()

    def call_soon(self, callback: Callable[..., object], *args: Any, context: Context | None = None) -> Any:
        scheduled = _Callback(callback, args, context)
        self._ready.append(scheduled)
        if not self._running:
            self._wake()
        return scheduled

    def call_soon_threadsafe(self, callback: Callable[..., object], *args: Any, context: Context | None = None) -> Any:
        return self._outer.call_soon_threadsafe(lambda: self.call_soon(callback, *args, context=context))

    def call_later(
        self, delay: float, callback: Callable[..., object], *args: Any, context: Context | None = None
    ) -> Any:
        return self.call_at(self._time + delay, callback, *args, context=context)

    def call_at(self, when: float, callback: Callable[..., object], *args: Any, context: Context | None = None) -> Any:
        scheduled = _Callback(callback, args, context)

        def fire(timer: asyncio.Future[Any]) -> None:
            if not timer.cancelled():
                self._time = max(self._time, when)
                self._ready.append(scheduled)

        if self._start_timer:
            scheduled.timer = self._start_timer(max(0.0, when - self._time))
            scheduled.timer.add_done_callback(fire)
        return scheduled

    def time(self) -> float:
        """It moves only when a timer fires."""
        return self._time

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
        task = Branch(next(self._numbers), coro, loop=self, name=options.get("name"), context=options.get("context"))
        if is_as_completed(sys._getframe(1)):
            self._unordered.append((starting_order(coro), self._ready.pop()))
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)
        return task

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        log.debug("In an agent: %s", context["message"], exc_info=context.get("exception"))

    def get_debug(self) -> bool:
        return False

    def get_task_factory(self) -> None:
        return None

    def is_running(self) -> bool:
        return True

    def is_closed(self) -> bool:
        return False

    run_in_executor = getaddrinfo = create_connection = create_unix_connection = _belongs_in_a_step
    create_server = subprocess_exec = subprocess_shell = sock_connect = add_reader = _belongs_in_a_step
