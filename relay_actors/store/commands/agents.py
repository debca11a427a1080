"""Commands on agents, from outside."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from ...model.events.entries import Fields
from ...model.usage import Budget
from .. import keys
from ..heads import Head, Identity, Snapshot
from .base import OnAgent, R, StreamEntry, StreamPage, entries_in, pairs, yes_or_no


class Spawned(NamedTuple):
    """`created` is False if the command attached to an agent that was there."""

    who: Identity
    created: bool


class Budgeted(OnAgent[R], kw_only=True):
    max_tokens: int | None = None
    max_nano_usd: int | None = None
    on_exceeded: str | None = None

    def set_budget(self, budget: Budget) -> None:
        if not isinstance(budget, Budget):
            raise TypeError(f"budget must be a Budget, got {budget!r}")
        self.max_tokens, self.max_nano_usd = budget.tokens, None if budget.usd is None else round(budget.usd * 1e9)
        self.on_exceeded = budget.on_exceeded or self.on_exceeded


class NewGeneration(Budgeted[Spawned], kw_only=True):
    """The sender chooses the `generation`, so that the script knows the same command when it comes twice."""

    generation: str
    deadline: int | None = None

    def result(self, generation: str, kind: str, parent: str, created: int, *marks: str) -> Spawned:
        who = Identity(self.agent, generation, kind, parent or None, *(mark or None for mark in marks))
        return Spawned(who, bool(created))


class Retry(NewGeneration, kw_only=True):
    """With `kept_before`, it keeps only the entries between `kept_from` and that, of the generation `of`."""

    script = "agents/retry"

    of: str | None = None
    kept_from: str | None = None
    kept_before: str | None = None
    lap: str | None = None
    start: Fields | None = None  # The entry at `kept_from`, which may have left Redis


class Seed(OnAgent[None], kw_only=True):
    """Adds a page of `entries`, which are the `first` and those after it, to what a fork is to begin with."""

    script = "agents/seed"

    generation: str
    first: int
    entries: list[list[str]]

    def keys(self) -> Sequence[str]:
        return (keys.seed(self.generation),)


class Spawn(NewGeneration, tag="spawn", kw_only=True):
    """A `bare` one has only a kind's name. `raw` and `named_by` are as on a call's `Envelope`.

    A parent gives `ending_to`, the address at which it files how the child ended; `attached`, its own count of
    continuations, or "no"; and
    the budgets `above` it, with their tightest caps and the reservations that it works `within`, as on a `Head`.
    A parent's retry also gives the `lineage` that its first try gave this child.
    """

    script = "agents/spawn"

    kind: str
    input: str
    digest: str | None = None
    memo: str | None = None
    result_schema: str | None = None
    if_exists: str = "attach"
    retention: int | None = None
    channels: tuple[str, ...] = ()
    bare: bool = False
    parent: str | None = None
    parent_lineage: str | None = None
    ending_to: str | None = None
    attached: str | None = None
    lineage: str | None = None
    above_tokens: int | None = None
    above_nano_usd: int | None = None
    above: str | None = None
    within: str | None = None
    raw: str | None = None
    named_by: str | None = None
    headers: str | None = None
    tenant: str | None = None
    labels: str | None = None
    priority: str | None = None
    must_exist: bool = False  # A tenant may not give this name to a new agent.
    on_failure: str | None = None
    fork: str | None = None
    # A fork's own. It has that many `seeds`, whose keys come from that `lap` and that `format`.
    forked_from: str | None = None
    seeds: int | None = None
    lap: str | None = None
    format: str | None = None

    def keys(self) -> Sequence[str]:
        own = *keys.lanes(keys.ready(self.kind)), *keys.agent(self.agent)
        return (keys.seed(self.generation), *own) if self.seeds else own

    def result(self, *reply: Any) -> Spawned:
        if reply:
            return NewGeneration.result(self, *reply)
        return Spawned(Identity(self.agent, self.generation, self.kind, None, self.tenant, self.labels), True)


class Resume(Budgeted[bool], kw_only=True):
    """Gives whether it was paused or blocked."""

    script = "agents/resume"
    result = yes_or_no

    keep: str | None = None
    by: str | None = None


class Released(NamedTuple):
    """It is `unattended` if it leaves children to be released, and no worker is there to do that."""

    was_alive: bool
    unattended: bool


class Release(OnAgent[Released], tag="release", kw_only=True):
    script = "agents/release"

    generation: str
    reason: str | None = None
    by: str | None = None
    spares: str | None = None  # It is refused for the children of the agent of that name.

    def result(self, was_alive: int, unattended: int = 0) -> Released:
        return Released(bool(was_alive), bool(unattended))


class StopTurn(OnAgent[bool], tag="stop_turn", kw_only=True):
    """Gives whether there was a turn to stop. Its `id` keeps a resend from stopping the next one too."""

    script = "agents/stop_turn"
    result = yes_or_no

    generation: str
    id: str
    spares: str | None = None


class Watched(NamedTuple):
    """The entry that ends the wait, as JSON; or else the seconds to the agent's deadline, if it has one."""

    entry: str | None
    until_deadline: float | None


class Watch(OnAgent[Watched], tag="watch", kw_only=True):
    """`what` is result, final, ready, idle, exit, `reply:MESSAGE`, or log: growth past `after`."""

    script = "agents/watch"

    generation: str
    what: str
    waiter: str = ""
    after: str | None = None
    leaving: bool = False

    def keys(self) -> Sequence[str]:
        if self.what.startswith("reply:"):
            return keys.reply(self.what.removeprefix("reply:")), *keys.agent(self.agent)
        return keys.agent(self.agent)

    def result(self, entry: str = "", until_deadline: str | None = None) -> Watched:
        return Watched(entry or None, None if until_deadline is None else int(until_deadline) / 1000)


class Unwatch(OnAgent[None], tag="unwatch", kw_only=True):
    what: str
    waiter: str


class ReadHead(OnAgent[Head | None]):
    script = "agents/read_head"

    def result(self, text: str | None = None) -> Head | None:
        return msgspec.json.decode(text, type=Head) if text else None


class ReadAwaitedCalls(OnAgent[list[str]]):
    script = "agents/read_awaited_calls"

    def result(self, calls: list[str]) -> list[str]:
        return calls


class ReadSnapshot(OnAgent[Snapshot]):
    script = "agents/read_snapshot"

    def keys(self) -> Sequence[str]:
        return (keys.snapshot(self.agent),)

    def result(self, flat: list[str]) -> Snapshot:
        return msgspec.convert(pairs(flat), Snapshot)


LogStatus = Literal["more", "wait", "end"]
"""After a page: there is more to read, more may come, or the exit has been read."""


class Cold(NamedTuple):
    """The entries from the bound `start` to the position `moved` are in the archive, and end in that `segment`."""

    segment: str
    moved: str
    start: str


class LogPage(NamedTuple):
    """`now` is the shard's time in milliseconds. A page that is `cold` has no entries."""

    entries: list[StreamEntry]
    status: LogStatus
    now: int
    cold: Cold | None = None


class ReadLog(OnAgent[LogPage], kw_only=True):
    script = "agents/read_log"

    generation: str
    after: str | None = None
    waiter: str | None = None

    def result(self, entries: list[Any], status: LogStatus, now: str, *cold: str) -> LogPage:
        return LogPage(entries_in(entries), status, int(now), Cold(*cold) if cold else None)


class ReadEntries(OnAgent[StreamPage | Cold | None], kw_only=True):
    """Gives None if Redis has no such agent."""

    script = "agents/read_entries"

    start: str
    stop: str

    def keys(self) -> Sequence[str]:
        return keys.head(self.agent), keys.log(self.agent)

    def result(self, *reply: Any) -> StreamPage | Cold | None:
        if not reply:
            return None
        entries, more, *cold = reply
        return Cold(cold[0], cold[1], self.start) if cold else StreamPage(entries_in(entries), bool(more))
