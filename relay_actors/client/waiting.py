"""The shape of every wait: register, then read, then read again at each hint."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..store.waiters import Hint

T = TypeVar("T")

# However short the timeout, the first read gets this long, so that a wait on what has happened always sees it.
_FIRST_READ = 1.0


async def wait_until(
    hint: Hint, first: Awaitable[T | None], again: Callable[[str], Awaitable[T | None]], timeout: float | None
) -> T:
    """The first value that is not None. `again` gets each hint's body. Raises `TimeoutError`."""
    with hint:
        if timeout is None:
            return await _until(hint, await first, again)
        ends = asyncio.get_running_loop().time() + timeout
        async with asyncio.timeout(max(timeout, _FIRST_READ)) as limit:
            found = await first
            if found is None:
                limit.reschedule(ends)
            return await _until(hint, found, again)


async def _until(hint: Hint, found: T | None, again: Callable[[str], Awaitable[T | None]]) -> T:
    while found is None:
        found = await again(await hint.wait())
    return found
