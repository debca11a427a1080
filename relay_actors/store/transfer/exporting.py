"""Writing a namespace to a file."""

import heapq
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from typing import IO, Any

from msgspec.structs import replace
from redis.credentials import CredentialProvider

from ...model.errors import Conflict, NotFound, Unavailable
from ...model.events.entries import order_of
from .. import keys
from ..archive.archive import NoArchive
from ..archive.filing import apply_all_filings
from ..archive.location import locate
from ..archive.rows import Unreachable, WrongArchive
from ..commands.base import pairs
from ..store import check_namespace
from ..transport.endpoints import endpoint_for
from .archived import log, open_store, read_rows
from .file import VERSION, End, Header, Piece, write_line
from .placement import is_interleaved
from .quiet import state_at_rest
from .reading import read_keys
from .wire import Wire, wires

_RUN = 100


async def export_namespace(
    url: str | None,
    namespace: str,
    file: IO[bytes],
    *,
    credential_provider: CredentialProvider | None = None,
    with_archive: bool = True,
) -> int:
    """Gives the number of keys. After an error the file has no last line, and cannot be imported."""
    check_namespace(namespace, None)
    endpoint = endpoint_for(url, credential_provider)
    where = f"the namespace {namespace!r} on {endpoint.label}"
    if not endpoint.exists:
        raise NotFound(f"{where} does not exist. Check the URL and the current folder.")
    async with wires(endpoint, namespace, 1) as (first,):
        header = await _header(first, namespace, where)
    async with wires(endpoint, namespace, header.shards) as shards, AsyncExitStack() as opened:
        before, store = await state_at_rest(shards, where), None
        if header.archive:
            header.server, location = endpoint.label, locate(None, endpoint.folder)
            store = await opened.enter_async_context(open_store(endpoint, namespace, location))
            try:
                await apply_all_filings(store)  # They could not be dealt to other shards.
                header.archive_turns = await store.archive.run(lambda tables: tables.namespaces.turns_taken())
            except (NoArchive, Unreachable, WrongArchive) as error:
                if with_archive:
                    raise
                log.warning("Going on without the archive: %s", error)
        write_line(file, header)
        pieces = count = 0
        async for piece in _pieces(shards):
            write_line(file, piece)
            pieces, count = pieces + 1, count + (not piece.continued)
        if store and with_archive:
            async for rows in read_rows(store):
                write_line(file, rows)
                pieces += 1
        if await state_at_rest(shards, where) != before:
            raise Conflict(f"{where} changed during the export. Stop every worker and client, then export again.")
    write_line(file, End(pieces))
    return count


async def _header(wire: Wire, namespace: str, where: str) -> Header:
    flat, (seconds, microseconds) = await wire.ask_all([("HGETALL", wire.prefix + "namespace"), ("TIME",)])
    if not (stored := pairs(flat)):
        raise NotFound(f"{where} does not exist. Check the URL and the namespace.")
    if "importing" in stored:
        raise Conflict(f"{where} is the target of an import that has not finished")
    if int(stored["format"]) > keys.FORMAT:
        raise Unavailable(
            f"{where} is in stored format {stored['format']}, and this release reads up to {keys.FORMAT}. "
            "Upgrade relay-actors."
        )
    return Header(
        relay_actors_export=VERSION,
        format=int(stored["format"]),
        namespace=namespace,
        shards=int(stored["shards"]),
        exported_at=int(seconds) * 1000 + int(microseconds) // 1000,
        archive=stored.get("archive"),
        archive_at=stored.get("archive_at", ""),
        archive_owner=stored.get("archive_owner"),
    )


async def _pieces(shards: list[Wire]) -> AsyncIterator[Piece]:
    """Queues come after the records that point into them."""
    interleaved: set[str] = set()
    for wire in shards:
        async for names in wire.names():
            interleaved.update(filter(is_interleaved, names))
            async for piece in read_keys(wire, [name for name in names if not is_interleaved(name)]):
                yield piece
    for name in sorted(interleaved):
        async for piece in _interleave([read_keys(wire, [name]) for wire in shards]):
            yield piece


async def _interleave(sources: list[AsyncIterator[Piece]]) -> AsyncIterator[Piece]:
    """One key of every shard, oldest item first, so that an import can deal it to other shards as it reads."""
    heap: list[tuple[tuple[int, int], int, Any]] = []
    latest: dict[int, Piece] = {}
    unread: dict[int, list[Any]] = {}

    async def advance(shard: int) -> None:
        while not unread[shard] and (piece := await anext(sources[shard], None)):
            latest[shard], unread[shard] = piece, piece.items[::-1]
        if unread[shard]:
            item = unread[shard].pop()
            heapq.heappush(
                heap, ((int(item.split()[0]), 0) if isinstance(item, str) else order_of(item[0]), shard, item)
            )

    for shard, source in enumerate(sources):
        if first := await anext(source, None):
            latest[shard], unread[shard] = first, first.items[::-1]
            yield replace(first, items=[], last_id=None)
            await advance(shard)
    while heap:
        shard, run = heap[0][1], list[Any]()
        while heap and heap[0][1] == shard and len(run) < _RUN:
            run.append(heapq.heappop(heap)[2])
            await advance(shard)
        yield replace(latest[shard], items=run, continued=True, groups=[], last_id=None)
    for piece in latest.values():
        if piece.last_id:
            yield replace(piece, items=[], continued=True, groups=[])
