"""A tool that is an async generator. It has no other way to report progress, so its values must not wait."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from copy import deepcopy
from typing import Any

from relay_actors.llm.tools.tool import Progress
from relay_actors.user_code import last_value

_STILL_WORKING = 0.25  # Seconds after a yield. A generator that has not ended by then has more to say.


async def streamed_result(values: AsyncGenerator[Any, Any], progress: Progress) -> Any:
    """As `last_value`, but a value is also progress once the generator has worked on for a while."""
    timer: asyncio.Task[None] | None = None
    reporting: asyncio.Future[None] | None = None

    async def report_later(value: Any) -> None:
        nonlocal reporting
        await asyncio.sleep(_STILL_WORKING)
        reporting = asyncio.ensure_future(progress(value))

    async def report_once(value: Any) -> None:
        await (reporting or progress(value))

    async def timed() -> AsyncGenerator[Any]:
        nonlocal timer, reporting
        async with aclosing(values):
            async for value in values:
                if timer:
                    timer.cancel()
                yield value
                timer, reporting = asyncio.create_task(report_later(deepcopy(value))), None

    try:
        last = await last_value(timed(), report_once)
        if reporting:
            await reporting
        return last
    finally:
        for task in filter(None, (timer, reporting)):
            task.cancel()
