"""The time that an app sees, apart from the time that connections and leases keep."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, nullcontext
from datetime import UTC, datetime
from typing import TypeVar

T = TypeVar("T")


class Clock:
    """Real time. Backoff, handlers' timeouts and rates go through it, so that a test's server can bring its own."""

    def time(self) -> float:
        return time.time()

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.time(), UTC)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def timeout(self, seconds: float | None) -> AbstractAsyncContextManager[asyncio.Timeout]:
        return asyncio.timeout(seconds)

    def attend(self, work: Awaitable[T], what: str) -> Awaitable[T]:
        """`work` is users' code. A clock that can skip must not do so while it runs."""
        return work

    def waiting(self) -> AbstractContextManager[None]:
        """While this lasts, the users' code that entered it waits for other work, so time may be skipped."""
        return nullcontext()
