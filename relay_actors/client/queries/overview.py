"""Adding up the shards into an `Overview`. Its cost grows with the definitions and workers, not with the work."""

import asyncio
from collections import Counter
from typing import Any, NamedTuple, get_args

from ...model.events.entries import order_of, time_of
from ...model.info import ListenerInfo, MinuteTally, Overview, QueueInfo, WorkerInfo
from ...model.results import State
from ...store.commands.base import pairs
from ...store.commands.reads import ReadQueue, ReadShard
from ...store.store import Store

_MINUTE_MS = 60_000


class _Shard(NamedTuple):
    now: int
    leases: list[str]
    hosts: list[str]
    announced: list[str]
    backlog: list[str]
    tally: list[str]
    agents: list[int]
    dead_letters: int
    questions: int
    listeners: list[list[Any]]
    lateness: int


async def read_overview(store: Store) -> Overview:
    shards = [_Shard(*reply[1:]) for reply in await store.everywhere(ReadShard(states=get_args(State)))]
    workers = _workers(shards[0])
    # A queue that no worker ever announced is in the backlog for as long as anything waits in it.
    queues = sorted({queue for shard in shards for queue in (*shard.announced, *shard.backlog)})
    return Overview(
        at=time_of(str(shards[0].now)),
        workers=workers,
        queues=tuple(
            await asyncio.gather(*(_queue(store, each, workers) for each in queues if not each.startswith("listener:")))
        ),
        listeners=_listeners(shards, workers),
        agents={state: sum(shard.agents[index] for shard in shards) for index, state in enumerate(get_args(State))},
        dead_letters=sum(shard.dead_letters for shard in shards),
        questions=sum(shard.questions for shard in shards),
        delivery_lag=max(shard.lateness for shard in shards) / 1000,
        minutes=_minutes(shards),
    )


def _workers(shard: _Shard) -> tuple[WorkerInfo, ...]:
    hosts = pairs(shard.hosts)

    def served(worker: str, family: str) -> tuple[str, ...]:
        queues = (queue.partition(":") for queue in hosts.get(worker, "").split("\n"))
        return tuple(sorted(name for each, _, name in queues if each == family))

    return tuple(
        WorkerInfo(
            id=worker,
            alive=float(ends) > shard.now,
            actions=served(worker, "mailbox"),
            kinds=served(worker, "ready"),
            listeners=served(worker, "listener"),
        )
        for worker, ends in sorted(pairs(shard.leases).items())
    )


async def _queue(store: Store, queue: str, workers: tuple[WorkerInfo, ...]) -> QueueInfo:
    replies = await store.everywhere(ReadQueue(queue=queue))
    family, _, name = queue.partition(":")
    running = sum(reply[2] for reply in replies)
    return QueueInfo(
        type="action" if family == "mailbox" else "agent",
        name=name,
        waiting=max(0, sum(reply[1] for reply in replies) - running),
        running=running,
        throttled=sum(reply[3] for reply in replies),
        lag=max(0, *(reply[4] for reply in replies)) / 1000,
        workers=sum(each.alive and name in (each.actions if family == "mailbox" else each.kinds) for each in workers),
    )


def _listeners(shards: list[_Shard], workers: tuple[WorkerInfo, ...]) -> tuple[ListenerInfo, ...]:
    parts: dict[str, list[tuple[int, int, int]]] = {}
    for shard in shards:
        for group, seen, in_hand, oldest in shard.listeners:
            parts.setdefault(group, []).append((shard.now - order_of(oldest)[0] if oldest else 0, in_hand, int(seen)))
    return tuple(
        ListenerInfo(
            group=group,
            lag=max(0, *(lag for lag, _, _ in each)) / 1000,
            in_hand=sum(in_hand for _, in_hand, _ in each),
            last_read_at=time_of(str(max(seen for _, _, seen in each))),
            workers=sum(worker.alive and group in worker.listeners for worker in workers),
        )
        for group, each in sorted(parts.items())
    )


def _minutes(shards: list[_Shard]) -> tuple[MinuteTally, ...]:
    counts: dict[int, Counter[str]] = {}
    for shard in shards:
        for field, count in pairs(shard.tally).items():
            minute, what = field.split()
            if what in MinuteTally.__struct_fields__:
                counts.setdefault(int(minute), Counter())[what] += int(count)
    present = shards[0].now // _MINUTE_MS
    return tuple(
        MinuteTally(at=time_of(str(minute * _MINUTE_MS)), **counts.get(minute, Counter()))
        for minute in range(present - 59, present + 1)
    )
