"""Running the halves of a connection together."""

import asyncio
from collections.abc import Awaitable


async def until_first_ends(*work: Awaitable[None]) -> None:
    """The rest are cancelled and awaited. The first one's error is raised as it is, not in a group."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in done:
        task.result()
