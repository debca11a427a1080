"""A process's own messages, in the order in which it sent them, though workers copy a channel's to its members."""

import asyncio
import contextvars
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakValueDictionary

from ..model.errors import RelayError, Unavailable
from .commands.agents import ReadHead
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
        self._unspread: dict[Shard, frozenset[str]] = {}  # Channels. Each message makes a new set.
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._checking: asyncio.Task[None] | None = None

    async def send(self, message: Send, shard: Shard) -> None:
        own = shard if message.is_broadcast else None
        if message.to in self._turns or self._unspread.keys() - {own}:
            turn = self._turns.setdefault(message.to, asyncio.Lock())
            async with turn:
                await self._wait_for_copies(message, shard, [source for source in self._unspread if source is not own])
        await shard.submit(message)
        if own:
            self._unspread[own] = frozenset([*self._unspread.get(own, ()), message.to])
            if not self._checking or self._checking.done():
                self._checking = asyncio.create_task(self._check_later(), context=contextvars.Context())

    async def flush(self) -> None:
        """As far as the shards answer."""
        for source in list(self._unspread):
            if not source.down:
                with suppress(RelayError):
                    await self._spread(source)

    async def close(self) -> None:
        if self._checking:
            self._checking.cancel()
        await self.flush()  # The next process may send under the same name.

    async def _check_later(self) -> None:
        while self._unspread:
            await asyncio.sleep(_CHECK_AFTER)
            await self.flush()

    async def _wait_for_copies(self, message: Send, target: Shard, sources: list[Shard]) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._timeout
        for source in sources:
            while await self._may_overtake(message, target, source):
                if loop.time() > deadline:
                    raise Unavailable(
                        f"an earlier message of a channel has yet to reach {message.to!r}: a shard is down"
                    )
                await asyncio.sleep(_RETRY)

    async def _may_overtake(self, message: Send, target: Shard, source: Shard) -> bool:
        if not source.down:
            with suppress(Unavailable):
                return target in await self._spread(source)
        # A shard that is down holds up only the members of its channels.
        if message.is_broadcast:
            return target.down
        head = await target.submit(ReadHead(agent=message.to))
        joined = f"{head.channels}\n{head.joining}".split("\n") if head else ()
        return not self._unspread.get(source, frozenset()).isdisjoint(joined)

    async def _spread(self, source: Shard) -> set[Shard]:
        if (sent := self._unspread.get(source)) is None:
            return set()
        lacking = set() if source.closed else await Courier(self._shards, source, _CHECK_AFTER).spread()
        if not lacking and self._unspread.get(source) is sent:
            del self._unspread[source]
        return lacking
