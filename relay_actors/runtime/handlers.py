"""Calling users' functions: coroutines, async generators and plain functions, with a timeout."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from contextlib import aclosing, suppress
from copy import deepcopy
from functools import partial
from typing import Any

from ..model.errors import RelayError
from ..model.failures import Outcome, failure
from ..model.signatures import Style
from ..store.clock import Clock

Progress = Callable[[Any], Awaitable[None]]


class Failed(Exception):
    """Users' code raised, or ran out of time."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


async def attempt(clock: Clock, work: Awaitable[Any], timeout: float | None, code: str, what: str) -> Any:
    """The value of `work`. Whatever it raises becomes `Failed`, unless this task itself is being cancelled.

    It runs in a task of its own, so that nothing it does can look like such a cancellation: before Python 3.13, a
    `TaskGroup` that fails leaves its task's `cancelling()` raised.
    """
    task: asyncio.Task[Any] = asyncio.current_task()  # type: ignore[assignment]
    limit: asyncio.Timeout | None = None
    apart = task.get_loop().create_task(_caught(clock, work, what), name=task.get_name())
    try:
        if timeout is None:
            value, error = await apart
        else:
            async with clock.timeout(timeout) as limit:
                value, error = await apart
    except (asyncio.CancelledError, TimeoutError) as interruption:
        value, error = None, interruption
        if apart.cancelled() and inspect.iscoroutine(work):
            work.close()  # It never began.
    if error is None:
        return value
    if task.cancelling():
        raise asyncio.CancelledError from error
    if limit and limit.expired():
        raise Failed({"code": "timeout", "error": f"{what} did not finish within {timeout:g} s"})
    raise Failed(failure(code, error)) from error


async def _caught(clock: Clock, work: Awaitable[Any], what: str) -> tuple[Any, BaseException | None]:
    """A `SystemExit` that ended a task would stop the whole loop."""
    try:
        return await clock.attend(work, what), None
    except (Exception, BaseExceptionGroup, SystemExit, asyncio.CancelledError) as error:
        return None, error


def call(
    fn: Callable[..., Any], style: Style, threads: Executor, progress: Progress | None, *args: Any
) -> Awaitable[Any]:
    if style == "thread":
        return _in_thread(threads, partial(fn, *args), progress)
    return _coroutine(fn, args) if style == "coroutine" else _last_value(partial(fn, *args), progress)


async def _coroutine(fn: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    return await fn(*args)


async def _in_thread(threads: Executor, fn: Callable[[], Any], progress: Progress | None) -> Any:
    value = await asyncio.get_running_loop().run_in_executor(threads, contextvars.copy_context().run, _guarded, fn)
    # A lambda or a wrapper that returns a coroutine or a generator looks like a plain function.
    if inspect.isasyncgen(value):
        return await _last_value(lambda: value, progress)
    return await value if inspect.isawaitable(value) else value


def _guarded(fn: Callable[[], Any]) -> Any:
    try:
        return fn()
    except StopIteration as error:  # A future cannot carry it, and would never end.
        raise RuntimeError("the function raised StopIteration") from error


async def _last_value(fn: Callable[[], Any], progress: Progress | None) -> Any:
    """A value is known to be progress only when the next one comes, or a failure."""
    held: list[Any] = []

    async def report() -> None:
        if held and progress:
            await progress(held.pop())

    async with aclosing(fn()) as values:
        try:
            async for value in values:
                await report()
                held[:] = [deepcopy(value)]  # The generator may change it before its next yield.
        except Exception:
            with suppress(RelayError):
                await report()
            raise
    return held[0] if held else None
