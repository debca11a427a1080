"""Adding up the shards into an `Overview`. Its cost grows with the definitions and workers, not with the work."""

import asyncio
from collections import Counter
from typing import get_args

from ...model.events.entries import order_of, time_of
from ...model.info import ListenerInfo, MinuteTally, Overview, QueueInfo, WorkerInfo
from ...model.results import State
from ...store.commands.reads import ReadQueue, ReadShard, ShardCounts
from ...store.queues import Queue, QueueType
from ...store.store import Store

_MINUTE_MS = 60_000


async def read_overview(store: Store) -> Overview:
    shards = await store.everywhere(ReadShard())
    workers = _workers(shards[0])
    queues = sorted({queue for shard in shards for queue in shard.queues if queue.type in ("action", "agent")})
    return Overview(
        at=time_of(str(shards[0].now)),
        workers=workers,
        queues=tuple(await asyncio.gather(*(_queue(store, queue, workers) for queue in queues))),
        listeners=_listeners(shards, workers),
        agents={state: sum(shard.agents[state] for shard in shards) for state in get_args(State)},
        dead_letters=sum(shard.dead_letters for shard in shards),
        dropped_dead_letters=sum(shard.dropped_dead_letters for shard in shards),
        questions=sum(shard.questions for shard in shards),
        delivery_lag=max(shard.lateness for shard in shards) / 1000,
        minutes=_minutes(shards),
    )


def _workers(shard: ShardCounts) -> tuple[WorkerInfo, ...]:
    def served(worker: str, type: QueueType) -> tuple[str, ...]:
        return tuple(sorted(queue.name for queue in shard.served.get(worker, ()) if queue.type == type))

    return tuple(
        WorkerInfo(
            id=worker,
            alive=ends > shard.now,
            actions=served(worker, "action"),
            kinds=served(worker, "agent"),
            listeners=served(worker, "listener"),
            schedules=served(worker, "schedule"),
        )
        for worker, ends in sorted(shard.leases.items())
    )


async def _queue(store: Store, queue: Queue, workers: tuple[WorkerInfo, ...]) -> QueueInfo:
    counts, is_action = await store.everywhere(ReadQueue(queue=queue)), queue.type == "action"
    running = sum(each.held for each in counts)
    return QueueInfo(
        type="action" if is_action else "agent",
        name=queue.name,
        waiting=max(0, sum(each.length for each in counts) - running),
        running=running,
        throttled=sum(each.set_aside for each in counts),
        lag=max(0, *(each.lag for each in counts)) / 1000,
        lines=max(each.lines for each in counts),
        workers=sum(each.alive and queue.name in (each.actions if is_action else each.kinds) for each in workers),
    )


def _listeners(shards: list[ShardCounts], workers: tuple[WorkerInfo, ...]) -> tuple[ListenerInfo, ...]:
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


def _minutes(shards: list[ShardCounts]) -> tuple[MinuteTally, ...]:
    counts: dict[int, Counter[str]] = {}
    for shard in shards:
        for (minute, what), count in shard.tally.items():
            if what in MinuteTally.__struct_fields__:
                counts.setdefault(minute, Counter())[what] += count
    present = shards[0].now // _MINUTE_MS
    return tuple(
        MinuteTally(at=time_of(str(minute * _MINUTE_MS)), **counts.get(minute, Counter()))
        for minute in range(present - 59, present + 1)
    )
