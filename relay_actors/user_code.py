"""Running the functions that users write as actions, steps and tools, and putting whatever they raise into words."""

import asyncio
import contextvars
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable
from concurrent.futures import Executor
from contextlib import aclosing, suppress
from copy import deepcopy
from typing import Any

Progress = Callable[[Any], Awaitable[None]]

_TEXT_LIMIT = 16_000


def must_propagate(error: BaseException) -> bool:
    """Whether it is no failure of the function. A `SystemExit` is one: it would stop the loop if it ended a task."""
    # A coroutine that is being destroyed has `GeneratorExit` raised where it waits, and not further down.
    closing = isinstance(error, GeneratorExit) and not (error.__traceback__ and error.__traceback__.tb_next)
    return closing or isinstance(error, KeyboardInterrupt)


def ungrouped(error: BaseException) -> BaseException:
    """A task group wraps even a single failure."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


def message_of(error: BaseException) -> str:
    """As storable text, which is empty if even its `__str__` fails."""
    try:
        return storable(str(error))
    except Exception:
        return ""


def storable(text: str) -> str:
    """Any text as bounded, valid UTF-8: a failure must be recordable whatever its message holds."""
    if len(text) > _TEXT_LIMIT:
        text = f"{text[: _TEXT_LIMIT // 2]} [...] {text[-_TEXT_LIMIT // 2 :]}"
    return text.encode(errors="backslashreplace").decode()


async def in_thread(threads: Executor, fn: Callable[[], Any], progress: Progress | None) -> Any:
    value = await asyncio.get_running_loop().run_in_executor(threads, contextvars.copy_context().run, _guarded, fn)
    # A lambda or a wrapper that returns a coroutine or a generator looks like a plain function.
    if inspect.isasyncgen(value):
        return await last_value(value, progress)
    return await value if inspect.isawaitable(value) else value


def _guarded(fn: Callable[[], Any]) -> Any:
    try:
        return fn()
    except (StopIteration, GeneratorExit) as error:  # A future cannot carry these to whoever awaits it.
        raise RuntimeError(f"the function raised {type(error).__name__}") from error


async def last_value(values: AsyncGenerator[Any, Any], progress: Progress | None) -> Any:
    """A generator's result. A value is known to be progress only when the next one comes, or a failure."""
    held: list[Any] = []

    async def report() -> None:
        if held and progress:
            await progress(held.pop())

    async with aclosing(values):
        try:
            async for value in values:
                await report()
                held[:] = [deepcopy(value)]  # The generator may change it before its next yield.
        except Exception:
            with suppress(Exception):  # The first failure is the one to tell of.
                await report()
            raise
    return held[0] if held else None
