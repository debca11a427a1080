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
from itertools import count, islice, pairwise
from types import FrameType
from typing import Any, NoReturn

from .branches import Branch, are_interchangeable, given_order, holds_shared_lock, made_by, starting_order

log = logging.getLogger("relay_actors")

_SLICE = 2000
_CANCELLATIONS = 20
_LOOKED_AT = 8

_AS_COMPLETED = ("as_completed", "_AsCompletedIterator.__init__")
_ANYIO_THREADS = ("AsyncIOBackend.run_sync_in_worker_thread", "WorkerThreadPool.submit")  # By anyio's version.
_NO_THREADS = "an agent's own code is replayed, so it cannot do I/O or start threads: do that in ctx.step(...)"
NOT_SHARED = (
    "an agent's own code is replayed, so it cannot share a lock, a semaphore, an event or a queue with others: "
    "use concurrency= or a Limit, send a message, or use it in ctx.step(...)"
)
_NO_ORDER = (
    "as_completed was given coroutines in a set or a generator, and their arguments do not tell them apart, "
    "so a replay could not start them in the same order: give it a list"
)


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
    raise RuntimeError(_NO_THREADS)


# To a type checker the base is abstract, but only what tasks and futures call is needed here.
_Base: Any = asyncio.AbstractEventLoop


class AgentLoop(_Base):  # type: ignore[misc]
    """`wake` is called when something outside has made work for it. `start_timer` starts a recorded delay.

    `refuse` ends the run, for a breach that is noticed outside the code that made it. While it `awaits_thread`, nothing
    runs: that is how anyio calls a framework's plain `def` callbacks, and so they run as if they were called directly.
    """

    def __init__(
        self,
        outer: asyncio.AbstractEventLoop,
        wake: Callable[[], None],
        start_timer: Callable[[float], asyncio.Future[Any]],
        refuse: Callable[[str], None],
    ) -> None:
        self._outer, self._wake = outer, wake
        self._refuse: Callable[[str], None] | None = refuse
        self.awaits_thread: asyncio.Future[None] | None = None
        self._given_order: dict[int, int] | None = None
        self._start_timer: Callable[[float], asyncio.Future[Any]] | None = start_timer
        self._ready: deque[_Callback] = deque()
        self._tasks: dict[Branch, None] = {}
        self._numbers = count()
        self._unordered: list[tuple[Any, Branch, Branch, _Callback]] = []
        self._time = 0.0
        self._running = False

    @property
    def ancestry(self) -> tuple[str, ...]:
        """That of the branch that is running."""
        return getattr(asyncio.current_task(self), "ancestry", Branch.ancestry)

    def is_alive(self, branch: str) -> bool:
        return any(task.path == branch for task in self._tasks)

    def run_ready(self) -> bool:
        """Run until every branch is blocked. False if it stopped early, to let the outer loop turn."""
        if not self._ready or self.awaits_thread:
            return not self.awaits_thread
        driver = asyncio.current_task(self._outer)
        if driver:
            asyncio._leave_task(self._outer, driver)
        asyncio._set_running_loop(self)
        self._running = True
        try:
            for _ in range(_SLICE):
                if not self._ready or self.awaits_thread:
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
                    self._start_in_order()
        finally:
            self._running = False
            asyncio._set_running_loop(self._outer)
            if driver:
                asyncio._enter_task(self._outer, driver)
        return not (self._ready or self.awaits_thread)

    def _start_in_order(self) -> None:
        starts, self._unordered, self._given_order = sorted(self._unordered, key=lambda each: each[0]), [], None
        for (order, task, _, _), (next_order, next_task, _, _) in pairwise(starts):
            if order == next_order and self._refuse and not are_interchangeable(task.get_coro(), next_task.get_coro()):  # type: ignore[arg-type]
                self._refuse(_NO_ORDER)
        for _, task, parent, start in starts:
            task.descend_from(parent)
            self._ready.append(start)

    def refuse_shared_locks(self, function: Callable[..., Any]) -> None:
        """Before it parks, since an eviction would release them. A glance at the first branches keeps that cheap."""
        if self._refuse and any(holds_shared_lock(task, function) for task in islice(self._tasks, _LOOKED_AT)):
            self._refuse(NOT_SHARED)

    def close(self) -> None:
        """Unwind every branch. A `finally` block that awaits is cancelled again, and its timers never fire."""
        self._start_timer = self._refuse = self.awaits_thread = None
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
            if self._refuse and isinstance(asyncio._get_running_loop(), AgentLoop):
                self._refuse(NOT_SHARED)
            self._wake()
        return scheduled

    def call_soon_threadsafe(self, callback: Callable[..., object], *args: Any, context: Context | None = None) -> Any:
        return self._outer.call_soon_threadsafe(self._from_thread, _Callback(callback, args, context))

    def _from_thread(self, callback: _Callback) -> None:
        if self.awaits_thread:
            self._ready.appendleft(callback)
            self.awaits_thread.cancel()
            self.awaits_thread = None
        elif self._refuse:
            self._refuse(_NO_THREADS)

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
        if self._refuse and sys._getframe(1).f_code.co_name == "wrap_future":
            self._refuse(_NO_THREADS)
        return asyncio.Future(loop=self)

    def create_task(self, coro: Coroutine[Any, Any, Any], **options: Any) -> asyncio.Task[Any]:
        task = Branch(next(self._numbers), coro, loop=self, name=options.get("name"), context=options.get("context"))
        if isinstance(parent := asyncio.current_task(self), Branch):
            maker = made_by(sys._getframe(1), "wait_for", *_AS_COMPLETED)
            if maker is None:
                task.descend_from(parent)
            elif maker.f_code.co_name == "wait_for":
                task.stand_for(parent)
            else:
                self._unordered.append((self._order_of(coro, maker), task, parent, self._ready.pop()))
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)
        return task

    def _order_of(self, coro: Coroutine[Any, Any, Any], as_completed: FrameType) -> Any:
        """By their arguments, and where those look the same, as they were given."""
        if id(coro) not in (self._given_order or ()):
            self._given_order = given_order(as_completed)
        return starting_order(coro), (self._given_order or {}).get(id(coro), 0)

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        log.debug("In an agent: %s", context["message"], exc_info=context.get("exception"))

    def get_debug(self) -> bool:
        """Every new future asks, and that is the only sign that anyio is about to hand work to a thread."""
        if self._refuse and sys._getframe(1).f_code.co_qualname in _ANYIO_THREADS:
            self.awaits_thread = self._outer.create_future()
        return False

    def get_task_factory(self) -> None:
        return None

    def is_running(self) -> bool:
        return True

    def is_closed(self) -> bool:
        return False

    run_in_executor = getaddrinfo = create_connection = create_unix_connection = _belongs_in_a_step
    create_server = subprocess_exec = subprocess_shell = sock_connect = add_reader = _belongs_in_a_step
