"""A replay that is never committed: the engine's own matching, on a stored log, with no step and no effect."""

import asyncio
from collections import deque
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ....client.relay import Relay
from ....model.app.app import App
from ....model.app.definitions import AgentDefinition
from ....model.app.lifespans import open_lifespan
from ....model.errors import InvalidInput, NotFound
from ....model.events.entries import Fields
from ....store.clock import Clock
from ....store.heads import Head
from ....store.logs import read_head, read_range
from ...draft import Draft
from ..driver import Driver
from ..host import Host
from .journal import Journal
from .runs import Runs


class StoredLog(Struct, frozen=True):
    """What a worker reads when it takes an agent up."""

    name: str
    head: Head
    entries: list[Fields]


class DryRunResult(Struct, frozen=True, kw_only=True):
    """Where the code stood when the log had no more for it."""

    mismatch: str | None
    failure: Fields | None = None
    matched: int = 0
    unmatched: Sequence[str] = ()
    new_work: Sequence[str] = ()


async def read_stored_log(relay: Relay, name: str) -> StoredLog:
    store = relay._store
    head = await read_head(store, name)
    if head.actor:
        raise InvalidInput(f"{name!r} is a stateful actor, whose events are applied and not replayed")
    # The end is the head's, so that the two agree however the agent goes on meanwhile.
    entries = [fields async for _, fields in read_range(store, name, head.replay_from, head.last)]
    if not entries:
        raise NotFound(f"the log of {name!r} has expired")
    return StoredLog(name, replace(head, headers=None), entries)


async def dry_run(app: App, log: StoredLog, deps: Any, lifespan: bool) -> DryRunResult:
    kind = log.head.kind
    definition = app._definitions.get(("agent or actor", kind))
    if not isinstance(definition, AgentDefinition):
        return DryRunResult(mismatch=f"The app has no agent of the kind {kind!r}.")
    async with AsyncExitStack() as cleanup:
        owners = [each for each in app._family() if each._lifespan and each._holds(definition)]
        if lifespan and deps is None and owners:
            deps = await cleanup.enter_async_context(open_lifespan(owners[-1]._lifespan, owners[-1]))
        journal = Journal(log.name, log.head, Runs.of(log.entries), Draft(), deque(), lambda: None)
        cleanup.callback(journal.close)
        host = Host.of(journal, Relay("redis://dry-run.invalid"), Clock(), None)
        return await _DryRun(host, definition, log.entries[0], deps).run()


class _DryRun(Driver):
    """Goes on as a worker would for as long as that may match more, but drops each commit."""

    async def run(self) -> DryRunResult:
        journal, history = self._journal, self._journal.history
        recorded = len(history.unmatched())
        await self.drive()
        verdict, fields = journal.verdict or ("", {})
        ending = self._exit() if self._function.done() else fields
        # A `receive` leaves no record until it gets a message, so one that has none may well be what the log ends in.
        waits = journal.pending.with_role("step", "receipt", "work", "rest")
        new_work = [str(each) for each in waits if not each.recorded and (each.timeout_ms or each.kind != "receive")]
        return DryRunResult(
            mismatch=fields["error"] if verdict == "blocked" else None,
            failure=ending if ending.get("cause") == "failed" else None,
            matched=recorded - len(history.unmatched()),
            unmatched=[str(record) for record in history.unmatched()],
            new_work=[] if verdict or ending else new_work,
        )

    async def _record_outcomes(self) -> bool:
        self._journal.committed()
        self._journal.draft.take()
        await asyncio.sleep(0)
        return bool(self._journal.history.unmatched())

    async def _wait(self) -> bool:
        self._journal.check_nothing_dropped("went on to wait")
        return False
