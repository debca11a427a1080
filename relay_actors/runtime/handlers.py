"""Calling users' functions: coroutines, async generators and plain functions, with a timeout."""

import asyncio
import contextvars
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from contextlib import aclosing
from functools import partial
from typing import Any

from ..model.failures import Outcome, failure
from ..model.signatures import Style

Progress = Callable[[Any], Awaitable[None]]


class Failed(Exception):
    """Users' code raised, or ran out of time."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


async def attempt(work: Awaitable[Any], timeout: float | None, code: str, what: str) -> Any:
    """The value of `work`. Whatever it raises becomes `Failed`, unless this task itself is being cancelled."""
    limit = None if timeout is None else asyncio.timeout(timeout)
    try:
        if limit is None:
            return await work
        async with limit:
            return await work
    except (Exception, BaseExceptionGroup, SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise asyncio.CancelledError from error
        if limit and limit.expired():
            raise Failed({"code": "timeout", "error": f"{what} did not finish within {timeout:g} s"}) from None
        raise Failed(failure(code, error)) from error


def call(
    fn: Callable[..., Any], style: Style, threads: Executor, progress: Progress | None, *args: Any
) -> Awaitable[Any]:
    if style == "thread":
        return _in_thread(threads, partial(fn, *args))
    return _coroutine(fn, args) if style == "coroutine" else _last_value(partial(fn, *args), progress)


async def _coroutine(fn: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    return await fn(*args)


async def _in_thread(threads: Executor, fn: Callable[[], Any]) -> Any:
    value = await asyncio.get_running_loop().run_in_executor(threads, contextvars.copy_context().run, _guarded, fn)
    # A lambda or a wrapper that returns a coroutine looks like a plain function.
    return await value if inspect.isawaitable(value) else value


def _guarded(fn: Callable[[], Any]) -> Any:
    try:
        return fn()
    except StopIteration as error:  # A future cannot carry it, and would never end.
        raise RuntimeError("the function raised StopIteration") from error


async def _last_value(fn: Callable[[], Any], progress: Progress | None) -> Any:
    """A value is known to be progress only when the next one comes."""
    held: list[Any] = []
    async with aclosing(fn()) as values:
        async for value in values:
            if held and progress:
                await progress(held[0])
            held = [value]
    return held[0] if held else None
