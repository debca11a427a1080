"""A replay that is never committed: the engine's own matching, on a stored log, with no step and no effect."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, ExitStack
from typing import Any

from msgspec import Struct

from ....client.relay import Relay
from ....model.app.app import App
from ....model.app.definitions import AgentDefinition
from ....model.app.lifespans import open_lifespan
from ....model.errors import InvalidInput, NotFound
from ....model.events.entries import Fields
from ....store import keys
from ....store.logs import read_head
from ....store.store import read_stream
from ...capacity.allocation import Seat
from ...ownership import Tenure
from ...worker.state import Job, Options, Site
from ..run import Run
from .history import History
from .journal import Journal

_OF_THE_HEAD = ("kind", "generation", "lineage", "parent", "lap", "final")


class StoredLog(Struct, frozen=True):
    """What a worker reads when it takes an agent up."""

    name: str
    head: Fields
    entries: list[Fields]


class Rehearsal(Struct, frozen=True, kw_only=True):
    """Where the code stood when the log had no more for it."""

    mismatch: str | None
    failure: Fields | None = None
    matched: int = 0
    unmatched: Sequence[str] = ()
    new_work: Sequence[str] = ()


async def read_stored_log(relay: Relay, name: str) -> StoredLog:
    store = relay._store
    head = await read_head(store, name)
    if "actor" in head:
        raise InvalidInput(f"{name!r} is a stateful actor, whose events are applied and not replayed")
    shard = store.shard_of(keys.route_of_name(name))
    # The end is the head's, so that the two agree however the agent goes on meanwhile.
    entries = [fields async for _, fields in read_stream(shard, keys.log(name), head["replay_from"], head["last"])]
    if not entries:
        raise NotFound(f"the log of {name!r} has expired")
    return StoredLog(name, {field: head[field] for field in _OF_THE_HEAD if field in head}, entries)


async def rehearse(app: App, log: StoredLog, deps: Any, lifespan: bool) -> Rehearsal:
    kind = log.head["kind"]
    definition = app._definitions.get(("agent or actor", kind))
    if not isinstance(definition, AgentDefinition):
        return Rehearsal(mismatch=f"The app has no agent of the kind {kind!r}.")
    async with AsyncExitStack() as cleanup:
        owners = [each for each in app._family() if each._lifespan and each._holds(definition)]
        if lifespan and deps is None and owners:
            deps = await cleanup.enter_async_context(open_lifespan(owners[-1]._lifespan, owners[-1]))
        # A run stands on a worker's site. This one is on an empty server of its own, and is never written to.
        relay = await cleanup.enter_async_context(Relay("memory://", shards=1))
        options = Options(concurrency=1, lease=1, drain=0, linger=0, force_replay=False)
        site = Site("", relay, options, cleanup.enter_context(ThreadPoolExecutor()), cleanup.enter_context(ExitStack()))
        seat = Seat(site.slots, (), keys.ready(kind), site.slots.take(keys.ready(kind)))
        tenure = Tenure(site, Job(site.store.shards[0], "", {"agent": log.name}, seat), kind)
        journal = Journal(tenure, log.head, History(log.entries), {})
        cleanup.callback(journal.close)
        return await _run_out(Run(journal, definition, log.entries[0], log.head.get("parent"), deps), journal)


async def _run_out(run: Run, journal: Journal) -> Rehearsal:
    """Go on as a worker would for as long as that may match more, but begin no step and drop each commit."""
    history, recorded = journal.history, len(journal.history.unmatched())
    while True:
        if not run.advance():
            await asyncio.sleep(0)
            continue
        if not journal.verdict and not run.function.done():
            for step in journal.pending.with_role("step"):
                step.begin = None
            journal.begin_new(steps=True)
        if journal.verdict or run.function.done():
            journal.check_nothing_dropped("came to its end", ending=True)
            break
        if not history.unmatched() or not journal.stage():
            journal.check_nothing_dropped("went on to wait")
            break
        journal.committed()
        journal.tenure.discard_draft()
        await asyncio.sleep(0)

    verdict, fields = journal.verdict or ("", {})
    ending = run.exit() if run.function.done() else fields
    # A `receive` leaves no record until it gets a message, so one that has none may well be what the log ends in.
    waits = journal.pending.with_role("step", "receipt", "work", "rest")
    new_work = [str(each) for each in waits if not each.recorded and (each.timeout_ms or each.kind != "receive")]
    return Rehearsal(
        mismatch=fields["error"] if verdict == "blocked" else None,
        failure=ending if ending.get("cause") == "failed" else None,
        matched=recorded - len(history.unmatched()),
        unmatched=[str(record) for record in history.unmatched()],
        new_work=[] if verdict or ending else new_work,
    )
