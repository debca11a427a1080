"""Runs whose heads have left Redis: finding one, and bringing one back for a retry."""

import msgspec

from ...model.errors import Conflict
from ..commands.agents import Cold, ReadHead
from ..commands.archive import Restore
from ..commands.base import StreamEntry
from ..commands.index import Filters
from ..store import Store
from .filing import apply_all_filings, apply_filings
from .moving import LEFT_BYTES, copies_of
from .payloads import Swap, write_payloads
from .reading import read_cold
from .rows import Run

_MARKS = ("ready", "result", "final", "exit")


async def find_run(store: Store, name: str, generation: str | None, timeout: float | None = None) -> Run | None:
    """That generation, or the latest. None only if it is certain that there is none, or none of the store's tenant."""
    if not store.archive.id:
        return None
    await apply_filings(store.whole, store.whole.shard_named(name), timeout)
    return await store.archive.run(lambda tables: tables.runs.find(name, generation, store.tenant), timeout)


async def runs_named(store: Store, name: str) -> list[Run]:
    """All that the archive has under that name, of the store's tenant."""
    if not store.archive.id:
        return []
    await apply_filings(store.whole, store.whole.shard_named(name))
    return await store.archive.run(lambda tables: tables.runs.named(name, store.tenant))


async def list_runs(store: Store, wanted: Filters, after: tuple[int, str] | None, count: int) -> list[Run]:
    """Newest first, from `after` a spawn's time and a name. Of each name's generations, only the last is listed."""
    if not store.archive.id or wanted.state not in (None, "exited"):
        return []
    await apply_all_filings(store)
    await store.archive.check()  # It may be silent, and the query is given a long time.
    return await store.archive.run(lambda tables: tables.runs.page(wanted, after, count), slow=True)


def cold_from(run: Run, start: str) -> Cold:
    head = run.head
    return Cold(head.segment or "", head.moved or "0-0", start)


async def marked_entry(store: Store, run: Run, mark: str) -> StreamEntry:
    """The entry at that mark of its head. Without such a mark it is the exit, which ends every wait."""
    marks = msgspec.json.decode(run.stored)
    position = marks.get(mark if mark in (*_MARKS, "replay_from") else "exit") or marks["exit"]
    return (await read_cold(store.archive, run.name, cold_from(run, position), None))[0]


async def restore_head(store: Store, name: str) -> None:
    """For a retry, if it has gone. So has its inbox, but what it had not read is in the dead letters."""
    if not store.archive.id or await store.submit(ReadHead(agent=name)) is not None:
        return
    if not (run := await find_run(store, name, None)):
        return
    if run.head.cause == "completed":
        raise Conflict(f"the agent {name!r} has completed; only one that exited early can be retried")
    entries = [await marked_entry(store, run, mark) for mark in (*_MARKS, "replay_from")]
    marked = {position: position for position, _ in entries[:-1]} | {"input": run.head.replay_from}
    swap = Swap(store.archive.references, LEFT_BYTES)
    copies = copies_of(marked, entries, swap, run.head.tenant)
    await write_payloads(store.archive, swap.taken, None)
    await store.whole.submit(Restore(agent=run.name, head=run.stored, marked=copies))
