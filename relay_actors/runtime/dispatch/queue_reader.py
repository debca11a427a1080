"""Where the next job is chosen: claiming as many of a queue's entries as there are slots and permits for.

Each queue has a reader in each shard, and they take turns at the slots. Within one, lua/queues/claim.lua gives the
oldest entries.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from msgspec import Struct, field

from ...model.errors import Unavailable
from ...store.commands.base import LeaseLost
from ...store.commands.workers import SUSPECT, Claim, Lane, SetAside, requeue_command
from ...store.queues import Queue, QueueEntry
from ...store.store import FOREVER
from ...store.transport.shard import BATCH_COMMANDS, Shard
from ..capacity.allocation import Allocation
from ..capacity.limits import Grant, Limiter, keep_only, take_all, try_all, without_rates
from ..execution.handlers import LOOP_ENDINGS
from ..maintenance.reaper import held_by
from ..worker.state import WorkerState
from .job import Job

log = logging.getLogger("relay_actors")

# After a lull, claims start small and double, so that a burst spreads over the workers instead of going to the first.
_FIRST_BATCH = 2
_LULL = 0.1


class _Lane(Struct):
    """One way to claim. A kind with a rate has two, so that agents that resume never queue behind new ones."""

    limiters: tuple[Limiter, ...]
    takes: Lane = "unread"
    sets_new_aside: bool = False
    backlog: asyncio.Event = field(default_factory=asyncio.Event)


def _lanes_of(queue: Queue, limiters: tuple[Limiter, ...]) -> list[_Lane]:
    if queue.type == "action":
        return [_Lane(limiters)]
    if without_rates(limiters) == limiters:
        # The kind may have had a rate before a deploy.
        return [_Lane(limiters, "both")]
    return [_Lane(without_rates(limiters), sets_new_aside=True), _Lane(limiters, "aside")]


class QueueReader:
    """`run` does a job. `label` names its task, in warnings."""

    def __init__(
        self,
        worker: WorkerState,
        shard: Shard,
        queue: Queue,
        label: str,
        limiters: tuple[Limiter, ...],
        run: Callable[[Job], Awaitable[None]],
    ) -> None:
        self._worker, self._shard, self._queue = worker, shard, queue
        self._label, self._limiters, self._run = label, limiters, run
        self.jobs: dict[str, Job] = {}
        self._unstarted: set[str] = set()
        self._lanes = _lanes_of(queue, limiters)
        self._claiming = asyncio.Lock()
        self._stopped = False
        self.task = worker.in_background(self._claim_in_all_lanes())
        self.notify()

    def notify(self, chosen: bool = False) -> None:
        """There may be work. A worker that was `chosen` to hear of it, and has no room, passes that on."""
        for lane in self._lanes:
            lane.backlog.set()
        if chosen and (self._stopped or not self._worker.slots.room(self._queue)):
            self._shard.submit(Claim(queue=self._queue, worker=self._worker.id, count=0), FOREVER)

    async def stop(self) -> None:
        """Claim no more, and put back what has not begun."""
        self._stopped = True
        async with self._claiming:
            self.task.cancel()
        for entry in self._unstarted:
            self.jobs[entry].interrupt()

    async def recover(self) -> None:
        """Put back entries that Redis delivered to this worker in a reply that was lost."""
        async with self._claiming:
            for entry in await held_by(self._shard, self._queue, self._worker.id):
                if entry.id not in self.jobs:
                    await self._shard.submit(requeue_command(self._queue, entry), FOREVER)

    async def _claim_in_all_lanes(self) -> None:
        lanes = [asyncio.create_task(self._claim_forever(lane)) for lane in self._lanes]
        try:
            await asyncio.gather(*lanes)
        finally:
            for lane in lanes:
                lane.cancel()

    async def _claim_forever(self, lane: _Lane) -> None:
        clock, batch, last_claim = self._worker.store.loop.time, _FIRST_BATCH, 0.0
        while True:
            await lane.backlog.wait()
            if clock() - last_claim > _LULL:
                batch = _FIRST_BATCH
            if await self._claim(lane, batch) == batch:
                batch = min(2 * batch, BATCH_COMMANDS)
            last_claim = clock()

    async def _claim(self, lane: _Lane, wanted: int) -> int:
        slots, queue = self._worker.slots, self._queue
        await slots.wait_for_room(queue)
        taken = slots.take(wanted, queue)
        grants: list[Grant] = []
        entries, started = [], 0
        try:
            # The first try keeps its slots, or on a full worker others would always have them by the time it succeeds.
            permitted, grants = await try_all(lane.limiters, len(taken))
            if not permitted:
                # Work that waits for a permit stays in Redis, and holds no slot.
                while taken:
                    slots.give(taken.pop())
                permitted, grants = await take_all(lane.limiters, wanted)
                taken = slots.take(permitted, queue)
            async with self._claiming:
                if taken and not self._stopped:
                    entries = await self._read(lane, min(permitted, len(taken)))
                aside = []
                for entry in entries:
                    if lane.sets_new_aside and entry.is_first_start:
                        aside.append(entry.id)
                    else:
                        self._start(Job(self._shard, entry, Allocation(slots, self._limiters, queue, taken.pop())))
                        started += 1
                if aside:
                    await self._shard.submit(SetAside(queue=queue, worker=self._worker.id, entries=aside), FOREVER)
                    self._lanes[-1].backlog.set()
        finally:
            for borrowed in taken:
                slots.give(borrowed)
            keep_only(grants, started)
        return len(entries)

    async def _read(self, lane: _Lane, count: int) -> list[QueueEntry]:
        lane.backlog.clear()
        claim = Claim(queue=self._queue, worker=self._worker.id, count=count, lane=lane.takes)
        entries = await self._shard.submit(claim, FOREVER)
        if len(entries) == count:
            lane.backlog.set()
        return entries

    def _start(self, job: Job) -> None:
        self.jobs[job.entry.id] = job
        job.task = self._worker.store.loop.create_task(self._work(job), name=self._label)

    async def _work(self, job: Job) -> None:
        job.begun = True
        try:
            if job.interrupted:
                raise asyncio.CancelledError
            if job.entry.crashes >= SUSPECT:
                await self._isolate(job)
            await self._run(job)
        except LOOP_ENDINGS:
            raise
        except BaseException as error:
            self._cut_short(job, error)
        else:
            if job.end_isolation:
                job.end_isolation()
        finally:
            if self.jobs.get(job.entry.id) is job:
                del self.jobs[job.entry.id]
            job.task = None
            job.allocation.leave()

    async def _isolate(self, job: Job) -> None:
        self._unstarted.add(job.entry.id)
        try:
            job.allocation.leave()  # A long line of suspects must not keep other work out.
            job.end_isolation = await self._worker.isolation.begin(self._shard, self._queue, job.entry.id)
            await job.allocation.retake()
        finally:
            self._unstarted.discard(job.entry.id)

    def _cut_short(self, job: Job, error: BaseException) -> None:
        """Harmless if the entry has moved on. A fault that is not the engine's doing is a crash, so it cannot loop."""
        if self._shard.closed:
            return  # Whoever reaps this worker puts it back.
        crashed = not (job.interrupted or isinstance(error, LeaseLost | Unavailable))
        if crashed:
            log.error("The worker %s failed while running %s", self._worker.id, self._label, exc_info=error)
        self._worker.in_background(self._put_back(job, crashed))

    async def _put_back(self, job: Job, crashed: bool) -> None:
        try:
            await self._shard.submit(requeue_command(self._queue, job.entry, crashed), FOREVER)
        finally:
            if job.end_isolation:
                job.end_isolation()
