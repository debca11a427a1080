"""Reading many shards together, so that one that does not answer holds back no other."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from .transport.shard import Shard

P = TypeVar("P")

# How long a round waits for its slowest shard, so that the entries of all can be merged by time.
_PATIENCE = 0.5


class Rounds(Generic[P]):
    """Each round reads the shards that may have grown: at first, all. A late answer is part of a later round."""

    def __init__(self, shards: Sequence[Shard], read: Callable[[Shard], asyncio.Future[P]]) -> None:
        self._shards, self._read = shards, read
        self._stale = set(range(len(shards)))
        self._asked: dict[int, asyncio.Future[P]] = {}
        self._news = asyncio.Event()
        self._news.set()

    @property
    def behind(self) -> set[int]:
        """The shards that are still to be read, or to answer."""
        return self._stale | self._asked.keys()

    def hear(self, shard: str | int | None) -> None:
        """That shard may have grown, or with None, any."""
        every = range(len(self._shards))
        self._stale.update(every if shard is None else {int(shard)}.intersection(every))
        self.wake()

    def wake(self, *_: object) -> None:
        """Have `take` return, if need be with nothing."""
        self._news.set()

    def ask(self) -> list[asyncio.Future[P]]:
        """Send the reads that are due. Gives those that are worth waiting for."""
        due = sorted(self._stale - self._asked.keys())
        self._stale.difference_update(due)
        for at in due:
            self._asked[at] = self._read(self._shards[at])
        return [self._asked[at] for at in due if not self._shards[at].down]

    async def take(self) -> dict[int, P]:
        """The next round's answers, by shard."""
        await self._news.wait()
        self._news.clear()
        if awaited := self.ask():
            await asyncio.wait(awaited, timeout=_PATIENCE)
        answers = {at: self._asked.pop(at).result() for at, read in list(self._asked.items()) if read.done()}
        for late in self._asked.values():
            late.remove_done_callback(self.wake)
            late.add_done_callback(self.wake)
        if not self._stale.isdisjoint(answers):
            self.wake()
        return answers

    def close(self) -> None:
        for read in self._asked.values():
            if not read.cancel() and not read.cancelled():
                read.exception()  # Or asyncio would log it.
