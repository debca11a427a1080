"""What a namespace says of itself: its catalog, its overview and its servers."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from .results import Caller
from .usage import Usage


class ActionInfo(Struct, frozen=True, kw_only=True):
    """`input` and `output` are JSON Schemas. `callers` and `kinds` are its `available_to`; None means anyone.

    `actor` is the kind of stateful actor that it belongs to, if it does. A call then needs a key.
    """

    name: str
    description: str
    input: Any
    output: Any
    callers: tuple[str, ...] | None = None
    kinds: tuple[str, ...] | None = None
    actor: str | None = None

    def available_to(self, caller: Caller) -> bool:
        """Whether the action's `available_to` admits that caller. Its policy may still refuse."""
        return self.callers is None or caller.name in self.callers or caller.kind in (self.kinds or ())


class AgentInfo(Struct, frozen=True, kw_only=True):
    """`input` and `result` are JSON Schemas."""

    kind: str
    description: str
    input: Any
    result: Any


class Catalog(Struct, frozen=True, kw_only=True):
    """By name. An announcement outlasts its worker, so being here does not mean that one is running."""

    actions: dict[str, ActionInfo]
    agents: dict[str, AgentInfo]
    actors: dict[str, dict[str, ActionInfo]]  # each kind of stateful actor, and its actions by their whole names


class WorkerInfo(Struct, frozen=True, kw_only=True):
    """A worker that is not `alive` has let its lease run out, and its work is about to be taken over."""

    id: str
    alive: bool
    actions: tuple[str, ...]
    kinds: tuple[str, ...]
    listeners: tuple[str, ...]
    schedules: tuple[str, ...] = ()


class QueueInfo(Struct, frozen=True, kw_only=True):
    """An action's calls or a kind's agents: those `waiting` for a worker, and those that one has `running`.

    Of those waiting, `throttled` are known to be held back by a limit. `lag` is how many seconds the oldest of the
    others has waited, or 0. `lines` counts the tenants and priorities that take turns, in the shard that has the most.
    """

    type: Literal["action", "agent"]
    name: str
    waiting: int
    running: int
    throttled: int
    lag: float
    workers: int
    lines: int = 0


class LimitInfo(Struct, frozen=True, kw_only=True):
    """A limit, or with a `tenant` that one's share of it. Its numbers are those in force, and `is_set` by `set_limit`.

    `permits` are held by each worker. `starts` and `tokens_used`, with those reserved, are in their windows. `queued`
    calls and agents wait in the `actions` and `kinds` that it is on, and the `waiting` workers ask for it now.
    `is_full` goes by the concurrency and the rate, since whether tokens are left depends on the request.
    """

    name: str
    tenant: str | None
    per_tenant: bool
    concurrency: int | None
    rate: str | None
    tokens: str | None
    is_set: bool
    permits: dict[str, int]
    starts: int
    tokens_used: int
    is_full: bool
    actions: tuple[str, ...]
    kinds: tuple[str, ...]
    queued: int
    waiting: tuple[str, ...]


class ListenerInfo(Struct, frozen=True, kw_only=True):
    """`lag` is the age in seconds of the oldest event that it has not handled, or 0."""

    group: str
    lag: float
    in_hand: int
    last_read_at: datetime
    workers: int


class MinuteTally(Struct, frozen=True, kw_only=True):
    """What ended in the minute that began `at`. An agent that was released has neither completed nor failed."""

    at: datetime
    calls_completed: int = 0
    calls_failed: int = 0
    agents_completed: int = 0
    agents_failed: int = 0


class Overview(Struct, frozen=True, kw_only=True):
    """`agents` counts them by state. `minutes` covers the last hour, oldest first, up to the present one.

    `dropped_dead_letters` counts those that `max_dead_letters` has pushed out, since the list was last emptied.
    `delivery_lag` is how many seconds overdue timers and effects between agents are, at worst.
    """

    at: datetime
    workers: tuple[WorkerInfo, ...]
    queues: tuple[QueueInfo, ...]
    listeners: tuple[ListenerInfo, ...]
    agents: dict[str, int]
    dead_letters: int
    dropped_dead_letters: int = 0
    questions: int
    delivery_lag: float
    minutes: tuple[MinuteTally, ...]


class ServerInfo(Struct, frozen=True, kw_only=True):
    """One primary. What it will not tell is None, as all is where `INFO` is forbidden.

    `uptime` is in seconds and memory in bytes; a `max_memory` of 0 is no limit. `saving_fails` means that its last
    write of the append-only file or of a snapshot failed.
    """

    address: str
    version: str | None = None
    uptime: int | None = None
    replicas: int | None = None
    append_only: bool | None = None
    saving_fails: bool | None = None
    eviction_policy: str | None = None
    evicted_keys: int | None = None
    used_memory: int | None = None
    max_memory: int | None = None


class ArchiveInfo(Struct, frozen=True, kw_only=True):
    """`problem` says why this process cannot use the archive, if it cannot.

    `waiting` counts the logs that are due to move, and `unfiled` the rows, such as usage, that are still to be written.
    `lag` is how many seconds overdue the oldest of either is.
    """

    url: str
    problem: str | None
    waiting: int
    unfiled: int
    lag: float


class UsageTotal(Struct, frozen=True):
    """What one `group` has spent. It has a value, or None, for each key that `Relay.usage` was to group by."""

    group: dict[str, str | None]
    usage: Usage
