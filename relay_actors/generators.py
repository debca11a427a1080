"""Async generators as users write them for actions, steps and tools: progress first, and the value last."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from copy import deepcopy
from typing import Any


async def last_value(values: AsyncGenerator[Any, Any], progress: Callable[[Any], Awaitable[None]] | None) -> Any:
    """A value is known to be progress only when the next one comes, or a failure."""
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
