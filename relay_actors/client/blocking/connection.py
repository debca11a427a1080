"""One process's `Relay`, on a thread of its own."""

import asyncio
import contextvars
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from ...model.errors import Unavailable
from ..relay import Relay
from .forks import gate
from .loop import Loop, settle

T = TypeVar("T")

Errands = SimpleQueue[Callable[[], None] | None]
"""What the loop asks the waiting thread to do, and then None when its operation has ended."""

# A signal that comes just before a wait, or to another thread, does not wake the main one.
_SIGNAL_CHECK = 0.2

_running: set["Connection"] = set()


class Connection:
    """Nothing starts until the first operation, and an opening that fails is tried again by the next."""

    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._lock = threading.RLock()
        self._pid = os.getpid()
        self._loop: Loop | None = None
        self._thread = threading.Thread(target=self._work, name=f"relay-actors {relay.namespace}", daemon=True)
        self._closed = False
        self._closing = asyncio.Event()
        self._opening: asyncio.Task[Relay] | None = None
        self._operations: set[asyncio.Task[Any]] = set()

    @property
    def inherited(self) -> bool:
        return self._pid != os.getpid()

    def run(self, operation: Callable[[Relay], Awaitable[T]], errands: Errands | None = None) -> T:
        """Whatever interrupts the wait, such as Ctrl-C, cancels the operation."""
        inbox: Errands = SimpleQueue() if errands is None else errands
        job = self._submit(operation)
        try:
            job.add_done_callback(lambda _: inbox.put(None))
            while errand := _take(inbox):
                errand()
        except BaseException:
            job.cancel()
            raise
        if job.cancelled():
            raise Unavailable("this BlockingRelay was closed")
        return job.result()

    def begin_closing(self) -> None:
        """It does not wait, so the garbage collector can call it on any thread."""
        with self._lock:
            was_closed, self._closed = self._closed, True
            if self._loop and not was_closed:
                self._loop.call_soon_threadsafe(self._closing.set)

    def close(self) -> None:
        self.begin_closing()
        if self._loop and self._thread is not threading.current_thread():
            self._thread.join()

    def _submit(self, operation: Callable[[Relay], Awaitable[T]]) -> Future[T]:
        if self._thread is threading.current_thread():
            raise RuntimeError(
                "a `where` filter or a payload's validator runs on the BlockingRelay's own thread, and cannot use it"
            )
        with self._lock:
            if self._closed:
                raise Unavailable("this BlockingRelay was closed")
            if self._loop is None:
                self._start()
            assert self._loop
            # The task gets a copy of this thread's context variables, so a trace goes on into the call.
            return asyncio.run_coroutine_threadsafe(self._perform(operation), self._loop)

    def _start(self) -> None:
        self._loop = loop = Loop()
        _running.add(self)
        try:
            self._thread.start()
        except RuntimeError:  # Out of threads. Left as it is, the next operation would wait on a loop that never runs.
            self._loop = None
            _running.discard(self)
            loop.close()
            raise

    def _work(self) -> None:
        loop = self._loop
        assert loop
        try:
            with gate.working(), asyncio.Runner(loop_factory=lambda: loop) as runner:
                runner.run(self._serve())
                runner.run(loop.finish_goodbyes())
        finally:
            self._closed = True
            _running.discard(self)

    async def _serve(self) -> None:
        await self._closing.wait()
        tasks = [*self._operations, *filter(None, [self._opening])]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._relay.__aexit__()

    async def _perform(self, operation: Callable[[Relay], Awaitable[T]]) -> T:
        task = asyncio.current_task()
        assert task
        self._operations.add(task)
        try:
            return await operation(await self._opened())
        finally:
            self._operations.discard(task)

    async def _opened(self) -> Relay:
        """Threads that come together share one attempt, and so wait out one timeout."""
        if self._opening is None or (self._opening.done() and self._opening.exception()):
            self._opening = asyncio.create_task(self._relay.__aenter__(), context=contextvars.Context())
        return await asyncio.shield(self._opening)


def run_errand(errands: Errands, work: Callable[[], T]) -> asyncio.Future[T]:
    """On the loop: have the thread that serves `errands` do the work."""
    done: Future[T] = Future()
    errands.put(lambda: settle(done, work))
    return asyncio.wrap_future(done)


def _take(inbox: Errands) -> Callable[[], None] | None:
    timeout = _SIGNAL_CHECK if threading.current_thread() is threading.main_thread() else None
    while True:
        with suppress(Empty):
            return inbox.get(timeout=timeout)


def _disown_inherited() -> None:
    """Collecting a parent's connection would say goodbye on its TLS session. Only a leak outlasts even the exit."""
    if _running:
        import ctypes

        ctypes.pythonapi.Py_IncRef(ctypes.py_object(tuple(_running)))
        _running.clear()


os.register_at_fork(after_in_child=_disown_inherited)
