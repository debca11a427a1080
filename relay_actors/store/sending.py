"""A process's own messages, in the order in which it sent them, though workers copy a channel's to its members."""

import asyncio
import contextvars
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from ..model.errors import RelayError, Unavailable
from .commands.messaging import Send
from .outbox import Courier
from .transport.shard import Shard

# By then workers have made the copies. Seeing that spares a later message its wait, should that shard be down by then.
_CHECK_AFTER = 1.0
_RETRY = 0.2


class Sender:
    """`timeout` is how long a message waits for a shard that has the one before it."""

    def __init__(self, shards: Sequence[Shard], timeout: float) -> None:
        self._shards, self._timeout = shards, timeout
        self._unspread: dict[Shard, Send] = {}  # The latest for each.
        self._turns: defaultdict[Shard, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._checking: asyncio.Task[None] | None = None

    async def send(self, message: Send, shard: Shard) -> None:
        own = shard if message.is_broadcast else None
        if self._turns[shard].locked() or self._unspread.keys() - {own}:
            async with self._turns[shard]:
                await self._spread_to(shard, [source for source in self._unspread if source is not own])
        await shard.submit(message)
        if own:
            self._unspread[own] = message
            if not self._checking or self._checking.done():
                self._checking = asyncio.create_task(self._check_later(), context=contextvars.Context())

    async def flush(self) -> None:
        """As far as the shards answer."""
        for source in list(self._unspread):
            if not source.down:
                with suppress(RelayError):
                    await self._spread(source, min(self._timeout, _CHECK_AFTER))

    async def close(self) -> None:
        if self._checking:
            self._checking.cancel()
        await self.flush()  # The next process may send under the same name.

    async def _check_later(self) -> None:
        while self._unspread:
            await asyncio.sleep(_CHECK_AFTER)
            await self.flush()

    async def _spread_to(self, target: Shard, sources: list[Shard]) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._timeout
        for source in sources:
            while target in await self._spread(source, self._timeout):
                if loop.time() > deadline:
                    raise Unavailable(
                        f"shard {target.index} does not answer, and lacks an earlier message of a channel"
                    )
                await asyncio.sleep(_RETRY)

    async def _spread(self, source: Shard, timeout: float) -> set[Shard]:
        if (sent := self._unspread.get(source)) is None:
            return set()
        lacking = set() if source.closed else await Courier(self._shards, source, timeout).spread()
        if not lacking and self._unspread.get(source) is sent:
            del self._unspread[source]
        return lacking
