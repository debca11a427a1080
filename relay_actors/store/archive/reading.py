"""Reading the archive: a page of a log's segments, payloads, and runs whose heads have gone. For store/logs.py."""

import asyncio
import math
from bisect import bisect_left
from typing import Any, TypeVar, cast

from ...model.events.entries import order_of
from ..commands.agents import Cold
from ..commands.base import StreamEntry
from .archive import Archive, log
from .rows import Link, Missing, unpack_entries, unpack_text

T = TypeVar("T")

_CHAINS_REMEMBERED = 64
_LOOK_AGAIN = 10.0


def first_of(start: str) -> tuple[int, int]:
    """The first position that a range with this bound can have."""
    time, sequence = (0, 1) if start == "-" else order_of(start.removeprefix("("))
    return time, sequence + start.startswith("(")


async def read_cold(archive: Archive, name: str, cold: Cold, timeout: float | None) -> list[StreamEntry]:
    """The rest of the segment in which `cold` starts. There is at least one entry, unless it starts after its end."""
    if (first := first_of(cold.start)) > order_of(cold.moved):
        return []
    chain, packed = archive.chains.get(cold.segment, []), None
    if not _reaches(chain, first):
        chain, packed = await archive.run(
            lambda tables: tables.segments.chain(cold.segment, first), timeout, checked=False
        )
        if len(chain) > 1:
            archive.chains[cold.segment] = chain
            if len(archive.chains) > _CHAINS_REMEMBERED:
                del archive.chains[next(iter(archive.chains))]
    if packed is None and _reaches(chain, first):
        link = chain[bisect_left(chain, first, key=lambda each: order_of(each.last))]
        packed = await archive.run(lambda tables: tables.segments.entries(link.id), timeout, checked=False)
    if packed is None:
        raise await archive.missing(f"a part of the log of {name!r}", timeout)
    entries = unpack_entries(packed)
    entries = entries[bisect_left(entries, first, key=lambda entry: order_of(entry[0])) :]
    return await resolve(archive, entries, timeout) if archive.references.may_be_in(entries) else entries


def _reaches(chain: list[Link], first: tuple[int, int]) -> bool:
    return bool(chain) and order_of(chain[0].after) < first


async def resolve(archive: Archive, value: T, timeout: float | None) -> T:
    """With its payloads in place of any references. Accepted work waits for one that is missing to be restored."""
    references = archive.references
    if not (digests := references.found_in(value)):
        return value

    def put_back(packed: dict[str, bytes]) -> Any:
        return references.replaced(value, {digest: unpack_text(each) for digest, each in packed.items()})

    warned: Missing | None = None
    while len(packed := await archive.run(lambda tables: tables.payloads.read(digests), timeout)) < len(digests):
        error = await archive.missing("a large payload", timeout)
        if timeout != math.inf:
            raise error
        if not warned:
            log.error("Some work waits: %s", warned := error)
        await asyncio.sleep(_LOOK_AGAIN)
    return cast(T, await asyncio.to_thread(put_back, packed))
