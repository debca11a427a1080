"""Plain reads of a range of a stream, a page at a time. A bound that begins with "(" is left out."""

from collections.abc import AsyncIterator

from ..model.marks import labels_in
from . import keys
from .archive.archive import Archive
from .archive.reading import resolve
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


async def read_dead_letters(
    archive: Archive, shard: Shard, tenant: str | None, labels: dict[str, str], start: str = "-", stop: str = "+"
) -> AsyncIterator[StreamEntry]:
    """All tenants' letters are in one stream, so only those with these marks get their payloads from the archive."""
    async for position, fields in read_stream(shard, "dead", start, stop):
        if tenant in (None, fields.get("tenant")) and labels.items() <= labels_in(fields.get("labels")).items():
            yield position, await resolve(archive, fields, None) if archive.id else fields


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
