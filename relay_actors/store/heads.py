"""`Head`: the summary of an agent that is kept beside its log. lua/lib/heads.lua writes it."""

from typing import Protocol, cast

import msgspec
from msgspec import Struct, field

from ..model.events.entries import Entry, Fields, time_of
from ..model.failures import storable
from ..model.marks import Marks, Priority, labels_in
from ..model.results import Cause, State, Status, Wait
from ..model.usage import Budget, Usage

_TOKENS = ("input_tokens", "output_tokens", "cached_tokens", "cache_write_tokens", "reasoning_tokens")


class Identity(Struct, frozen=True, omit_defaults=True):
    """One generation of an agent."""

    name: str
    generation: str
    kind: str
    parent: str | None
    tenant: str | None = None
    labels: str | None = None

    def entry(self, position: str, fields: Fields) -> Entry:
        """A log leaves out of each entry what is the same for all."""
        fields = {"agent": self.name, "kind": self.kind, "generation": self.generation, **fields}
        if self.parent:
            fields["parent"] = self.parent
        if self.tenant:
            fields["tenant"] = self.tenant
        if self.labels:
            fields["labels"] = self.labels
        return Entry(position, fields, f"{self.generation}.{position}", position)


class Head(Struct, omit_defaults=True, kw_only=True):
    """The fields that Python reads. All are text, as stored, since logs and saved logs hold heads too."""

    generation: str
    kind: str
    parent: str | None = None
    parent_lineage: str | None = None
    attached: str | None = None
    format: str = "1"  # the stored format in which its replay begins
    raw: str | None = None
    named_by: str | None = None
    channels: str = ""
    joining: str = ""  # the channels that its spawn named, one on each line, until its first commit
    on_failure: str | None = None
    forked_from: str | None = None
    fork: str | None = None  # In a fork and its descendants: what ends the names that their code gives to children.
    deadline: str | None = None
    retention: str | None = None
    lineage: str = ""  # the first of the generations that retried each other
    continuation: str = field(default="0", name="lap")  # how many times it has continued as new
    actor: str | None = None
    headers: str | None = None
    tenant: str | None = None
    labels: str | None = None
    priority: str | None = None

    state: str = "queued"
    cause: str | None = None
    owner: str | None = None
    waiting_on: str = "[]"
    poisoned: str | None = None  # for an actor: how many workers its first waiting call has crashed
    spawned_at: str = "0"
    paused: str | None = None
    paused_above: str | None = None
    unfunded: str | None = None  # the agents whose budgets have paused it, one on each line
    cancel: str | None = None  # its stage: see lua/lib/control.lua
    aside: str | None = None  # It has left its worker until its steps can have their permits.

    # Positions in the log
    start: str = "-"
    replay_from: str = "-"
    kept_from: str | None = None  # where the generations that this one retries begin
    past: str = "{}"  # in format 1: the marks of those generations, by generation
    final: str | None = None
    last: str = "0-0"
    exit: str | None = None

    # What has moved to the archive: see lua/lib/archive.lua
    moved: str | None = None
    segment: str | None = None
    chain: str | None = None

    input_tokens: str = "0"
    output_tokens: str = "0"
    cached_tokens: str = "0"
    cache_write_tokens: str = "0"
    reasoning_tokens: str = "0"
    nano_usd: str = "0"
    max_tokens: str | None = None
    max_nano_usd: str | None = None
    on_exceeded: str | None = None
    first_tokens: str | None = None  # its own totals as they were before any resume changed them
    first_nano_usd: str | None = None
    above_tokens: str | None = None
    above_nano_usd: str | None = None
    # These four are explained in lua/lib/usage.lua.
    above: str | None = None
    account: str | None = None
    loose: str | None = None
    within: str | None = None  # the reservations of the steps that it was spawned in, one on each line

    def budgets(self, name: str) -> list[str]:
        """The budgets that it counts against, its own too, as the lines of its children's `above`."""
        own = [f"{name}\t{self.account or self.lineage}"] if self.max_tokens or self.max_nano_usd else []
        return [*(self.above.split("\n") if self.above else ()), *own]

    def caps(self) -> tuple[int | None, int | None]:
        """The tightest budgets of this agent and its ancestors: in tokens, and in billionths of a dollar."""
        return _least(self.max_tokens, self.above_tokens), _least(self.max_nano_usd, self.above_nano_usd)

    def budget(self) -> Budget | None:
        """Those caps as they were when it began."""
        tokens, nano_usd = caps = (
            _least(self.first_tokens or self.max_tokens, self.above_tokens),
            _least(self.first_nano_usd or self.max_nano_usd, self.above_nano_usd),
        )
        return None if caps == (None, None) else Budget(tokens=tokens, usd=None if nano_usd is None else nano_usd / 1e9)

    def is_live(self, generation: str) -> bool:
        return self.generation == generation and self.state != "exited"

    @property
    def is_paused(self) -> bool:
        return bool(self.paused or self.paused_above or self.unfunded) and not self.cancel and self.state != "exited"

    @property
    def shown_state(self) -> State:
        return "paused" if self.is_paused else cast(State, self.state)

    @property
    def marks(self) -> Marks:
        return Marks(self.tenant, self.labels, self.priority)

    def identity(self, name: str) -> Identity:
        return Identity(name, self.generation, self.kind, self.parent, self.tenant, self.labels)

    def status(self, name: str) -> Status:
        waiting_on = msgspec.json.decode(self.waiting_on, type=tuple[Wait, ...])
        if self.state == "queued" and not (self.aside or self.cancel == "children"):
            waiting_on = () if self.is_paused else (Wait("worker", self.kind),)
        if self.is_paused and (self.paused or self.paused_above):
            waiting_on = Wait("pause", name if self.paused else self.parent or ""), *waiting_on
        if self.is_paused and self.unfunded:
            waiting_on = *(Wait("larger_budget", each) for each in self.unfunded.split("\n")), *waiting_on
        return Status(
            name=name,
            kind=self.kind,
            parent=self.parent,
            generation=self.generation,
            state=self.shown_state,
            waiting_on=waiting_on,
            worker=self.owner,
            spawned_at=time_of(self.spawned_at),
            last_activity_at=time_of(self.last),
            usage=Usage(**{name: int(getattr(self, name)) for name in _TOKENS}, usd=int(self.nano_usd) / 1e9),
            cause=cast(Cause | None, self.cause),
            forked_from=self.forked_from,
            archived=self.moved is not None,
            tenant=self.tenant,
            labels=labels_in(self.labels),
            priority=cast(Priority, self.priority or "normal"),
        )


def _least(*caps: str | None) -> int | None:
    return min((int(cap) for cap in caps if cap), default=None)


class Snapshot(Struct):
    """An actor's state as of a position in its log. It is a cache."""

    version: str = ""
    state: str = ""
    position: str = "0-0"


def stored_usage(usage: Usage) -> dict[str, int]:
    """Money is counted in whole billionths of a dollar, so that sums are exact."""
    return {name: getattr(usage, name) for name in _TOKENS} | {"nano_usd": round(usage.usd * 1e9)}


class Spent(Protocol):
    """`models` has all of the `usage` again by model, with "" for none, once any of it has named one."""

    usage: dict[str, int] | None
    models: dict[str, dict[str, int]] | None


def add_usage(spent: Spent, usage: Usage, model: str | None) -> None:
    def plus(earlier: dict[str, int] | None) -> dict[str, int]:
        return {name: amount + (earlier or {}).get(name, 0) for name, amount in stored_usage(usage).items()}

    if model or spent.models:
        spent.models = spent.models or ({"": spent.usage} if spent.usage else {})
        name = storable(model or "")
        spent.models[name] = plus(spent.models.get(name))
    spent.usage = plus(spent.usage)
