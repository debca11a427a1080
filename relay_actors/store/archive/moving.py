"""Moving logs: read a segment of each, write them all, and only then have Redis let go of them."""

import asyncio
from collections.abc import Mapping, Sequence

from ...model.events.entries import Fields
from ..commands.archive import Movable, Move, ReadMovable
from ..commands.base import StreamEntry, encode
from ..ids import new_id
from ..store import FOREVER, Store
from ..transport.shard import Shard
from .payloads import Swap, write_payloads
from .references import References
from .rows import Link, Segment, pack

LEFT_BYTES = 512
"""In the entries that stay behind for scripts to read, a field of this size or more is a reference."""


async def move_logs(store: Store, shard: Shard, names: Sequence[str]) -> int:
    """One segment of each. Gives how many moved."""
    read = await asyncio.gather(*(shard.submit(ReadMovable(agent=name), FOREVER) for name in names))
    if not (movables := [each for each in read if each]):
        return 0
    archive = store.archive
    references, swap = archive.references, Swap(archive.references, LEFT_BYTES)
    segments = await asyncio.to_thread(lambda: [_segment(each, references) for each in movables])
    moves = [_move(each, segment.link, swap) for each, segment in zip(movables, segments, strict=True)]
    await write_payloads(archive, swap.taken, FOREVER)
    await archive.run(lambda tables: tables.segments.add(segments), FOREVER, writes=True)
    return sum(await asyncio.gather(*(shard.submit(move, FOREVER) for move in moves)))


def copies_of(marked: Mapping[str, str], entries: Sequence[StreamEntry], swap: Swap, tenant: str | None) -> Fields:
    """For `past:`, those of the `marked` entries that are among these."""
    found = dict(entries)
    return {field: _copy(found[position], swap, tenant) for field, position in marked.items() if position in found}


def _copy(fields: Fields, swap: Swap, tenant: str | None) -> str:
    return encode({name: swap.text(text, tenant) for name, text in fields.items()}).decode()


def _segment(movable: Movable, references: References) -> Segment:
    link, text = Link(new_id(), movable.after, movable.entries[-1][0]), encode(movable.entries)
    payloads = references.found_in(text.decode())
    return Segment(link, movable.name, movable.chain, movable.previous, movable.read_at, pack(text), payloads)


def _move(movable: Movable, link: Link, swap: Swap) -> Move:
    return Move(
        agent=movable.name,
        segment=link.id,
        chain=movable.chain,
        generation=movable.generation,
        previous=movable.previous,
        through=link.last,
        read_at=movable.read_at,
        last_size=movable.last_size,
        marked=copies_of(movable.marked, movable.entries, swap, movable.tenant),
        replies=[
            (fields["message_id"], position, _copy(fields | {"position": position}, swap, movable.tenant))
            for position, fields in movable.entries
            # Only the sender of a request, whose id ends so, waits for its reply.
            if fields["type"] == "message.replied" and fields["message_id"].endswith("?")
        ],
    )
