"""Commands that read a whole shard or namespace: its catalog, streams and counts."""

from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import msgspec

from ...model.results import State
from .. import keys
from ..queues import Queue
from .base import Command, StreamPage, entries_in, pairs


class ReadCatalog(Command[dict[Queue, str]]):
    """Gives the JSON that workers have announced for each queue."""

    script = "admin/read_catalog"

    def route(self) -> int:
        return 0

    def result(self, flat: list[str]) -> dict[Queue, str]:
        return {Queue(queue): description for queue, description in pairs(flat).items()}


class ReadQueueLimits(Command[dict[Queue, list[str]]]):
    """Gives the names of the limits that each queue has."""

    script = ReadCatalog.script

    def route(self) -> int:
        return 0

    def result(self, flat: list[str]) -> dict[Queue, list[str]]:
        listed = ((name.partition(":"), text) for name, text in pairs(flat).items())
        return {Queue(queue): msgspec.json.decode(text) for (sort, _, queue), text in listed if sort == "limits"}


class ReadRange(Command[StreamPage], kw_only=True):
    script = "admin/read_range"

    stream: str
    start: str
    stop: str
    count: int
    backwards: bool = False
    agent: str | None = None  # The stream is this agent's, and is read only if the agent can be seen.

    def keys(self) -> Sequence[str]:
        return (self.stream, keys.head(self.agent)) if self.agent else (self.stream,)

    def result(self, entries: list[Any], more: int) -> StreamPage:
        return StreamPage(entries_in(entries), bool(more))


class ListenerCounts(NamedTuple):
    """`last_read` is in milliseconds. `oldest` is the first position that it has not handled, or empty."""

    group: str
    last_read: str
    in_hand: int
    oldest: str


class ShardCounts(NamedTuple):
    """Times are in milliseconds. `tally` is by the minute and what ended in it; `lateness` is of its oldest effect."""

    now: int
    leases: dict[str, float]
    served: dict[str, list[Queue]]
    queues: set[Queue]
    tally: dict[tuple[int, str], int]
    agents: dict[str, int]
    listeners: list[ListenerCounts]
    dead_letters: int
    questions: int
    lateness: int
    dropped_dead_letters: int


class ReadShard(Command[ShardCounts], kw_only=True, omit_defaults=False):
    script = "admin/read_shard"

    states: tuple[str, ...] = get_args(State)

    def result(self, now: int, *values: Any) -> ShardCounts:
        leases, hosts, announced, backlog, tally, agents, listeners, *counts = values
        return ShardCounts(
            now,
            {worker: float(ends) for worker, ends in pairs(leases).items()},
            {worker: list(map(Queue, queues.split("\n"))) for worker, queues in pairs(hosts).items()},
            # A queue that no worker ever announced is in the backlog for as long as anything waits in it.
            set(map(Queue.of_stream, (*announced, *backlog))),
            {(int(field.split()[0]), field.split()[1]): int(count) for field, count in pairs(tally).items()},
            dict(zip(self.states, agents, strict=True)),
            [ListenerCounts(*each) for each in listeners],
            *counts,
        )


class QueueCounts(NamedTuple):
    """Of its `length`, workers have `held` and limits have `set_aside`. `lag` is the oldest other one's age, in ms."""

    length: int
    held: int = 0
    set_aside: int = 0
    lag: int = 0
    lines: int = 0


class ReadQueue(Command[QueueCounts], kw_only=True):
    script = "queues/read_queue"

    queue: Queue
    tenant: str | None = None  # Then the `length` is of what that has waiting.

    def keys(self) -> Sequence[str]:
        return keys.lanes(self.queue)

    def result(self, *counts: int) -> QueueCounts:
        return QueueCounts(*counts)
