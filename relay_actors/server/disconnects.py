"""Noticing that a caller has gone, so that nothing waits on their behalf."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request


@asynccontextmanager
async def while_connected(request: Request) -> AsyncIterator[None]:
    """Raises `TimeoutError` if the caller leaves or the server stops, as if the wait inside had run out."""
    async with asyncio.timeout(None) as limit:

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            limit.reschedule(0)

        watching = asyncio.create_task(watch())
        try:
            yield
        finally:
            watching.cancel()
