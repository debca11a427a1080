"""An event loop that a forked child can inherit without harm to its parent."""

import asyncio
import os
import selectors
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from .forks import gate

T = TypeVar("T")

_GOODBYE = 5.0


class _Selector(selectors.PollSelector):
    """Parent and child would share the kernel's half of an epoll or a kqueue. poll() has no such half."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        gate.leave()
        try:
            return super().select(timeout)
        finally:
            gate.enter()


class Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self._pid = os.getpid()
        self._never_to_run: list[asyncio.Handle] = []
        self._polled = _Selector()
        super().__init__(self._polled)

    @property
    def inherited(self) -> bool:
        return self._pid != os.getpid()

    async def finish_goodbyes(self) -> None:
        """A TLS socket closes only when the server has answered its goodbye. The loop's own socket stays."""
        deadline = self.time() + _GOODBYE
        while len(self._polled.get_map()) > 1 and self.time() < deadline:  # noqa: ASYNC110  (no event tells of it)
            await asyncio.sleep(0.005)

    def call_soon_threadsafe(self, callback: Callable[..., object], *args: Any, context: Any = None) -> asyncio.Handle:  # type: ignore[override]
        if not self.inherited:
            return super().call_soon_threadsafe(callback, *args, context=context)
        # A child comes here when it drops an iterator. The socket that wakes this loop is the parent's.
        self._never_to_run.append(handle := asyncio.Handle(callback, args, self, context))
        return handle

    def run_in_executor(self, executor: Any, func: Callable[..., T], *args: Any) -> asyncio.Future[T]:  # type: ignore[override]
        """Looks up a host, or starts the embedded server.

        A pool would refuse once the main thread has ended, though others go on, and would hold up the exit.
        """
        future: Future[T] = Future()

        def work() -> None:
            with gate.working():
                settle(future, lambda: func(*args))

        threading.Thread(target=work, name="relay-actors connecting", daemon=True).start()
        return asyncio.wrap_future(future, loop=self)


def settle(future: Future[T], work: Callable[[], T]) -> None:
    """Do on this thread the work that `future` stands for, unless it has been cancelled."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        except BaseException:
            future.set_exception(asyncio.CancelledError())
            raise
