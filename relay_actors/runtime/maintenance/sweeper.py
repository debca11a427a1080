"""Looking for one shard's background work: effects to deliver, due timers, expired leases, and things to trim."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from ...store.commands.calls import ForgetCall
from ...store.commands.effects import Census, Sweep
from ...store.commands.feed import Tidy
from ...store.outbox import Courier
from ...store.queues import Queue
from ...store.store import FOREVER
from ...store.transport.shard import Shard
from ..worker.state import WorkerState
from .reaper import reap
from .ticks import fire_ticks

log = logging.getLogger("relay_actors")

# Seconds between looks for what hints may have missed, and between trims.
CENSUS = 1.5
TIDY = 10.0
# A timer that waits for older effects is looked at again this soon.
_HELD_BACK = 0.05
# How long an outbox keeps what other shards have taken, unless calls are kept for less.
_KEEP_MS = 30_000


class Sweeper:
    """`on_backlog` hears of queues with unread entries, and `on_reconnect` that replies may have been lost."""

    def __init__(
        self,
        worker: WorkerState,
        shard: Shard,
        on_backlog: Callable[[Queue], None],
        on_reconnect: Callable[[], None],
    ) -> None:
        self._worker, self._lease, self._shard = worker, worker.lease, shard
        self._on_backlog, self._on_reconnect = on_backlog, on_reconnect
        self._clock = worker.store.loop.time
        self._notified = asyncio.Event()
        self._sweep = Sweep(worker=worker.id)
        self._courier = Courier(worker.store.shards, shard)
        self._audits: dict[str, asyncio.Task[None]] = {}
        self._next_census = 0.0
        self._connections = shard.connections_made
        self._task = worker.in_background(self._sweep_forever())
        worker.in_background(self._tidy_forever())

    def notify(self, census: bool = False) -> None:
        self._notified.set()
        if census:
            self._next_census = 0.0

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    async def _sweep_forever(self) -> None:
        while True:
            self._notified.clear()
            pause = min(await self._sweep_once(), self._next_census - self._clock())
            if pause > 0:
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._notified.wait()

    async def _sweep_once(self) -> float:
        """Gives the seconds until there is more to do."""
        self._sweep.census = self._clock() >= self._next_census
        self._sweep.auditing = self._sweep.census and len(self._worker.store.shards) > 1
        page, timers, next_timer, census = await self._shard.submit(self._sweep, FOREVER)
        if self._connections != self._shard.connections_made:
            self._connections = self._shard.connections_made
            self._on_reconnect()
        self._sweep = Sweep(worker=self._worker.id, carrying=bool(page or timers))
        if census:
            await self._act_on_census(census)
        if not self._sweep.carrying:
            return CENSUS if next_timer is None else next_timer
        self._sweep.report = page and await self._courier.deliver(page)
        all_fired = await self._courier.fire(timers, partial(fire_ticks, self._shard))
        if self._sweep.report or (timers and all_fired):
            return 0
        # A pause longer than this worker's turn at the outbox lets another worker try.
        return _HELD_BACK if any(timer.follows_effects for timer in timers) and not page else CENSUS

    async def _act_on_census(self, census: Census) -> None:
        backlog, first_to_expire, expires_in, audits = census
        keep_ms = min(_KEEP_MS, self._worker.store.namespace.retention["call_retention"])
        for outbox, carried in audits.items():
            if outbox not in self._audits or self._audits[outbox].done():
                self._audits[outbox] = self._worker.in_background(self._courier.audit(outbox, carried, keep_ms))
        for queue in backlog:
            self._on_backlog(queue)
        wait = CENSUS
        if first_to_expire and first_to_expire != self._worker.id:
            wait = max(expires_in, self._lease.until_it_may_reap(self._shard.index))
            if wait <= 0 and (count := await reap(self._shard, first_to_expire)):
                log.warning("The worker %s stopped renewing its lease; put back %d of its jobs", first_to_expire, count)
        self._next_census = self._clock() + min(wait, CENSUS)

    async def _tidy_forever(self) -> None:
        while True:
            excess_calls, more = await self._shard.submit(Tidy(), FOREVER)
            await asyncio.gather(*(self._shard.submit(ForgetCall(call=id), FOREVER) for id in excess_calls))
            if not more:
                retention = self._worker.store.namespace.retention
                shortest = min(retention["feed_retention"], retention["call_retention"]) / 1000
                await asyncio.sleep(max(0.1, min(TIDY, shortest)))
