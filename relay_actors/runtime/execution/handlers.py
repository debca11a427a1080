"""Calling users' functions: coroutines, async generators and plain functions, with a timeout."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Executor
from contextlib import closing, suppress
from functools import partial
from typing import Any, Protocol, TypeVar

from ...model.app.signatures import Style
from ...model.errors import GiveUp, TryAgain
from ...model.failures import Outcome, failure, summary
from ...store.clock import Clock
from ...user_code import in_thread, last_value, must_propagate, ungrouped
from .portal import Portal

log = logging.getLogger("relay_actors")

T = TypeVar("T")
Progress = Callable[[Any], Awaitable[None]]

LOOP_ENDINGS = (KeyboardInterrupt, SystemExit, GeneratorExit)
"""What reaches the top of a task only as its loop ends, when nothing can be recorded."""


class Failed(Exception):
    """Users' code raised, or ran out of time."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome

    def warn(self, what: str, attempt: int) -> None:
        if "again_after" not in self.outcome:  # `TryAgain` is no failure.
            log.warning("%s, attempt %d: %s", what, attempt, summary(self.outcome))


class Owner(Protocol):
    """Knows whether the engine has cancelled the task that runs users' code.

    The task cannot tell: users' code may cancel it too, and before Python 3.13 a `TaskGroup` that fails leaves its
    task's `cancelling()` raised.
    """

    @property
    def interrupted(self) -> bool: ...


async def run(
    clock: Clock, owner: Owner, start: Callable[[], Awaitable[Any]], timeout: float | None, code: str, what: str
) -> Any:
    """The value of what `start` begins. Whatever that raises becomes `Failed`, unless the owner has interrupted it."""
    task: asyncio.Task[Any] = asyncio.current_task()  # type: ignore[assignment]
    limit: asyncio.Timeout | None = None
    try:
        if timeout is None:
            value = await clock.attend(start(), what)
        else:
            async with clock.timeout(timeout) as limit:
                value = await clock.attend(start(), what)
        if task.cancelling():
            await asyncio.sleep(0)  # A cancellation that it asked for and never met must not hit the engine.
        return value
    except BaseException as error:
        if must_propagate(error):
            raise
        if task.cancelling() and not owner.interrupted:
            with suppress(asyncio.CancelledError):
                await asyncio.sleep(0)
        if owner.interrupted:
            raise asyncio.CancelledError from error
        if limit and limit.expired():
            raise Failed({"code": "timeout", "error": f"{what} did not finish within {timeout:g} s"}) from None
        raise Failed(failure(code, error) | _what_follows(ungrouped(error))) from error


def _what_follows(error: BaseException) -> Outcome:
    if isinstance(error, TryAgain):
        return {"again_after": "" if error.after is None else str(error.after)}
    return {"final": "1"} if isinstance(error, GiveUp) else {}


class TaskPerHandler:
    """For a task that runs one handler after another: each gets a task, so that it leaves nothing to the next."""

    def __init__(self) -> None:
        self._task: asyncio.Task[Any] = asyncio.current_task()  # type: ignore[assignment]

    @property
    def interrupted(self) -> bool:
        return self._task.cancelling() > 0

    def run(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        return self._task.get_loop().create_task(work, name=self._task.get_name())


def starter(
    fn: Callable[[], Any], style: Style, threads: Executor, progress: Progress | None
) -> Callable[[], Awaitable[Any]]:
    if style == "coroutine":
        return fn
    return partial(_with_portal, threads, fn, progress) if style == "thread" else lambda: last_value(fn(), progress)


async def _with_portal(threads: Executor, fn: Callable[[], Any], progress: Progress | None) -> Any:
    with closing(Portal()) as portal:
        return await in_thread(threads, partial(portal.serve, fn), progress)
