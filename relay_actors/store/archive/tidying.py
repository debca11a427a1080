"""What one worker does for the whole archive now and then: enrolment, retention, and the sweep of payloads."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from ..commands.archive import Enrol
from ..commands.base import PAGE
from ..commands.index import Filters, ListAgents
from ..store import FOREVER, Store
from ..transfer.reading import read_keys
from ..transfer.wire import wires
from .filing import apply_all_filings, read_heads

if TYPE_CHECKING:
    from .sql.database import Tables

_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_AT_ONCE = 500


async def tidy(store: Store) -> None:
    """Do whatever is due, and that no other worker has begun."""
    retention, now = store.namespace.retention, store.archive.now()
    write = partial(store.archive.run, timeout=FOREVER, writes=True)
    settings = f"{retention['archive_after']} {retention['hibernate_after']}"
    has_changed = await write(lambda tables: tables.namespaces.claim_enrolment(settings))
    is_new_day = await write(lambda tables: tables.namespaces.claim("sweep_began_at", now, _DAY_MS))
    # Daily as well, for a worker that was stopped in the middle of it.
    if has_changed or is_new_day:
        await enrol_logs(store)
    if await write(lambda tables: tables.namespaces.claim("tidied_at", now, _HOUR_MS)):
        await drop_old_rows(store, now)
    if is_new_day:
        await let_go_of_lost_runs(store, now)
        await sweep_payloads(store, now)


async def enrol_logs(store: Store) -> None:
    for shard in store.shards:
        listing = ListAgents.where(Filters())
        listing.count = PAGE
        while listing.after != "":
            names, listing.after = await shard.submit(listing, FOREVER)
            await asyncio.gather(*(shard.submit(Enrol(agent=name), FOREVER) for name in names.values()))


async def let_go_of_lost_runs(store: Store, now: int) -> None:
    """Or nothing would ever list or drop a run that ended after the backup which Redis was restored from."""
    archive, names = store.archive, [""]
    while names := await archive.run(lambda tables: tables.runs.names_in_redis(names[-1], _AT_ONCE), FOREVER):
        heads = await read_heads(store, names, FOREVER)
        await archive.run(
            lambda tables: tables.runs.let_go_of_lost(heads, now - _HOUR_MS, tables.segments),  # noqa: B023
            FOREVER,
            writes=True,
        )


async def drop_old_rows(store: Store, now: int) -> None:
    """Segments that Redis never took up, and what is past `archive_retention`."""
    archive, oldest = store.archive, max(0, now - store.namespace.retention["archive_retention"])
    write = partial(archive.run, timeout=FOREVER, writes=True)
    await apply_all_filings(store, FOREVER)  # They confirm segments.
    await write(lambda tables: tables.segments.drop_unconfirmed(now - _DAY_MS))
    while names := await archive.run(lambda tables: tables.runs.names_older_than(oldest, _AT_ONCE), FOREVER):
        heads = await read_heads(store, names, FOREVER)
        await write(lambda tables: tables.runs.drop_older_than(oldest, heads, tables.segments))  # noqa: B023
    while await write(lambda tables: tables.usage.drop_older_than(oldest)):
        pass


async def sweep_payloads(store: Store, now: int) -> None:
    """Delete those that neither this sweep nor the last has found in Redis, and that no segment refers to.

    It reads every key, so that no kind of key can be forgotten. A reference can pass one scan unseen, but hardly two.
    """
    archive = store.archive
    if await archive.run(lambda tables: tables.payloads.any(), FOREVER):
        async with wires(store.endpoint, store.name, len(store.shards)) as shards:
            for wire in shards:
                async for names in wire.names():
                    found = [archive.references.found_in(piece.items) async for piece in read_keys(wire, names)]
                    if digests := set[str]().union(*found):
                        await archive.run(lambda tables: tables.payloads.touch(digests, now), FOREVER, writes=True)

    def finish(tables: "Tables") -> None:
        if last_began := tables.namespaces.end_sweep(now):
            tables.payloads.drop_unseen(last_began)

    await archive.run(finish, FOREVER, writes=True, slow=True)
