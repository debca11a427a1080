"""Plain reads of a range of a stream, a page at a time. A bound that begins with "(" is left out."""

from collections.abc import AsyncIterator

from . import keys
from .commands.base import PAGE, StreamEntry
from .commands.reads import ReadRange
from .transport.shard import Shard


async def read_stream(
    shard: Shard, stream: str, start: str = "-", stop: str = "+", timeout: float | None = None
) -> AsyncIterator[StreamEntry]:
    """For `store/` alone, since `stream` is a key."""
    while True:
        entries, more = await shard.submit(ReadRange(stream=stream, start=start, stop=stop, count=PAGE), timeout)
        for entry in entries:
            yield entry
        if not more:
            return
        start = "(" + entries[-1][0]


def read_inbox(shard: Shard, agent: str, timeout: float | None) -> AsyncIterator[StreamEntry]:
    return read_stream(shard, keys.inbox(agent), timeout=timeout)


def read_feed(shard: Shard, start: str, stop: str) -> AsyncIterator[StreamEntry]:
    return read_stream(shard, "feed", start, stop)


def read_dead_letters(shard: Shard, start: str, stop: str = "+") -> AsyncIterator[StreamEntry]:
    return read_stream(shard, "dead", start, stop)


async def read_channel(shard: Shard, channel: str, page: int) -> AsyncIterator[StreamEntry]:
    """Its messages, newest first."""
    read = ReadRange(stream=keys.history(channel), start="-", stop="+", count=min(page, PAGE), backwards=True)
    while True:
        entries, more = await shard.submit(read)
        for entry in entries:
            yield entry
        if not more:
            return
        read.stop = "(" + entries[-1][0]
