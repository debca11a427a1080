"""A replay that is never committed: the engine's own matching, on a stored log, with no step and no effect."""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack, closing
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
from ....store.commands.base import StreamPage
from ....store.commands.ownership import InboxPage, Opened
from ....store.heads import Head, Snapshot
from ....store.logs import read_for_replay, read_head, read_range
from ...draft import Draft
from ..driver import Driver
from ..host import Host
from .journal import Journal
from .operation import describe
from .records import records_in
from .runs import Runs


class StoredLog(Struct, frozen=True):
    """What a worker reads when it takes an agent up. `earlier` is what a retry or a fork has taken over."""

    name: str
    head: Head
    entries: list[Fields]
    earlier: Sequence[Fields] = ()


class DryRunResult(Struct, frozen=True, kw_only=True):
    """Where the code stood when the log had no more for it.

    `plainly` gives, for the description of each operation, one without its arguments.
    """

    mismatch: str | None
    failure: Fields | None = None
    matched: int = 0
    unmatched: Sequence[str] = ()
    new_work: Sequence[str] = ()
    plainly: Mapping[str, str] = {}


async def read_stored_log(relay: Relay, name: str) -> StoredLog:
    store = relay._store
    head = await read_head(store, name)
    if head.actor:
        raise InvalidInput(f"{name!r} is a stateful actor, whose events are applied and not replayed")
    # The end is the head's, so that the two agree however the agent goes on meanwhile.
    own = [entry async for entry in read_range(store, name, head.replay_from, head.last)]
    if not own:
        raise NotFound(f"the log of {name!r} has expired")
    opened = Opened(head, StreamPage(own, False), InboxPage([], "", False), Snapshot())
    return StoredLog(name, replace(head, headers=None), *await read_for_replay(store, name, opened))


class DryRunner:
    """Replays logs against an app, one at a time. With `lifespans`, each that is needed is opened on that, once."""

    def __init__(self, app: App, deps: Any, lifespans: AsyncExitStack | None) -> None:
        self._app, self._deps, self._lifespans = app, deps, lifespans
        self._opened: dict[App, Any] = {}
        self._unopened_relay = Relay("redis://dry-run.invalid")

    async def run(self, log: StoredLog) -> DryRunResult:
        kind = log.head.kind
        definition = self._app._definitions.get(("agent or actor", kind))
        if not isinstance(definition, AgentDefinition):
            return DryRunResult(mismatch=f"The app has no agent of the kind {kind!r}.")
        deps = await self._deps_of(definition)
        journal = Journal(log.name, log.head, Runs.of(log.entries, log.earlier), Draft(), deque(), lambda: None)
        with closing(journal):
            host = Host.of(journal, self._unopened_relay, Clock(), None)
            return await _DryRun(host, definition, log.entries[0], deps).run(log)

    async def _deps_of(self, definition: AgentDefinition) -> Any:
        owners = [each for each in self._app._family() if each._lifespan and each._holds(definition)]
        if self._lifespans is None or self._deps is not None or not owners:
            return self._deps
        if (owner := owners[-1]) not in self._opened:
            self._opened[owner] = await self._lifespans.enter_async_context(open_lifespan(owner._lifespan, owner))
        return self._opened[owner]


class _DryRun(Driver):
    """Goes on as a worker would for as long as that may match more, but drops each commit."""

    _was_behind = True

    async def run(self, log: StoredLog) -> DryRunResult:
        journal, history = self._journal, self._journal.history
        recorded = len(history.unmatched())
        await self.drive()
        verdict, fields = journal.verdict or ("", {})
        ending = self._exit() if self._function.done() else fields
        # A `receive` leaves no record until it gets a message, so one that has none may well be what the log ends in.
        waits = journal.pending.with_role("step", "receipt", "work", "rest")
        new_work = [str(each) for each in waits if not each.recorded and (each.timeout_ms or each.kind != "receive")]
        described = (*records_in(log.entries).values(), *journal.pending) if verdict or history.unmatched() else ()
        return DryRunResult(
            mismatch=fields["error"] if verdict == "blocked" else None,
            failure=ending if ending.get("cause") == "failed" else None,
            matched=recorded - len(history.unmatched()),
            unmatched=[str(record) for record in history.unmatched()],
            new_work=[] if verdict or ending else new_work,
            plainly={str(each): describe(each.kind, each.name, "") for each in described if each.arguments},
        )

    async def _record_outcomes(self) -> bool:
        self._journal.committed()
        self._journal.draft.take()
        await asyncio.sleep(0)
        # The last kept record counts as reached once its operation is made, a commit before the code is given it.
        earlier, was_behind = self._journal.earlier, self._was_behind
        self._was_behind = bool(earlier and earlier.has_more_to_come)
        return bool(self._journal.history.unmatched() or (earlier and was_behind))

    async def _wait(self) -> bool:
        self._journal.check_nothing_dropped("went on to wait")
        return False
