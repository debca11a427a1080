"""Where the next job is chosen: claiming as many of a queue's entries as there are slots and permits for.

Each queue has a reader in each shard, and they take turns at the slots. Within one, lua/queues/claim.lua gives
the entries in order.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from msgspec import Struct, field

from ...client.scope import running_job
from ...model.errors import Unavailable
from ...store.commands.base import LeaseLost
from ...store.commands.workers import SUSPECT, Claim, SetAside, Takes, requeue_command
from ...store.queues import Queue, QueueEntry
from ...store.store import FOREVER
from ...store.transport.shard import BATCH_COMMANDS, Shard
from ..capacity.allocation import Allocation
from ..capacity.limits import Grant, Limiter, keep_only, take_all, try_all, without_rates
from ..capacity.slots import Use
from ..capacity.waits import Running
from ..execution.handlers import LOOP_ENDINGS
from ..maintenance.reaper import held_by
from ..worker.state import WorkerState
from .job import Job

log = logging.getLogger("relay_actors")

# After a lull, claims start small and double, so that a burst spreads over the workers instead of going to the first.
_FIRST_BATCH = 2
_LULL = 0.1
_BACKLOG_FIRST_EVERY = 4
OUTAGE = 2.0
"""Seconds after which the claims and jobs of a shard that is down give their slots to the other shards."""


class _Claimer(Struct):
    """One way to claim. A kind with a rate has two, so that agents that resume never queue behind new ones.

    Each is there twice: for slots that are free, and for those that are lent, which only the queue's front may `use`.
    """

    use: Use
    limiters: tuple[Limiter, ...]
    takes: Takes = "unread"
    sets_new_aside: bool = False
    claims: int = 0
    backlog: asyncio.Event = field(default_factory=asyncio.Event)


def _claimers_of(queue: Queue, limiters: tuple[Limiter, ...], use: Use) -> list[_Claimer]:
    if queue.type == "action":
        return [_Claimer(use, limiters)]
    if without_rates(limiters) == limiters:
        # The kind may have had a rate before a deploy.
        return [_Claimer(use, limiters, "both")]
    return [_Claimer(use, without_rates(limiters), sets_new_aside=True), _Claimer(use, limiters, "aside")]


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
        self._claimers = _claimers_of(queue, limiters, "backlog") + _claimers_of(queue, limiters, "front")
        self._claiming = asyncio.Lock()
        self._stopped = False
        self.task = worker.in_background(self._claim_in_all_ways())
        self.notify()

    def notify(self, chosen: bool = False, front: bool = False) -> None:
        """There may be work, perhaps at the `front`. A worker that was `chosen`, and has no room, passes that on."""
        for claimer in self._claimers:
            if claimer.use == "front" or not front:
                claimer.backlog.set()
        if chosen and (self._stopped or not self._worker.slots.room("front" if front else "backlog", self._queue)):
            self._shard.submit(Claim(queue=self._queue, worker=self._worker.id, count=0, front=front), FOREVER)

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

    async def _claim_in_all_ways(self) -> None:
        tasks = [asyncio.create_task(self._claim_forever(claimer)) for claimer in self._claimers]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def _claim_forever(self, claimer: _Claimer) -> None:
        clock, batch, last_claim = self._worker.store.loop.time, _FIRST_BATCH, 0.0
        while True:
            await claimer.backlog.wait()
            if clock() - last_claim > _LULL:
                batch = _FIRST_BATCH
            if await self._claim(claimer, batch) == batch:
                batch = min(2 * batch, BATCH_COMMANDS)
            last_claim = clock()

    async def _claim(self, claimer: _Claimer, wanted: int) -> int:
        slots, use = self._worker.slots, claimer.use
        if self._shard.down:
            await self._shard.until(down=False)
        await slots.wait_for_room(use, self._queue)
        taken = slots.take(wanted, use, self._queue)
        grants: list[Grant] = []
        entries, started = [], 0
        try:
            # The first try keeps its slots, or on a full worker others would always have them by the time it succeeds.
            permitted, grants = await try_all(claimer.limiters, taken)
            if not permitted:
                # Work that waits for a permit stays in Redis, and holds no slot.
                slots.give(taken)
                taken = 0
                permitted, grants = await take_all(claimer.limiters, wanted)
                taken = slots.take(permitted, use, self._queue)
            async with self._claiming:
                if taken and not self._stopped:
                    entries = await self._read(claimer, min(permitted, taken))
                aside = []
                for entry in entries:
                    if claimer.sets_new_aside and entry.is_first_start:
                        aside.append(entry.id)
                    else:
                        self._start(Job(self._shard, entry, Allocation(slots, self._queue, self._limiters)))
                        started += 1
                if aside:
                    await self._set_aside(aside)
        finally:
            slots.give(taken - started)
            keep_only(grants, started)
        return len(entries)

    async def _read(self, claimer: _Claimer, count: int) -> list[QueueEntry]:
        claimer.backlog.clear()
        claim = Claim(queue=self._queue, worker=self._worker.id, count=count, takes=claimer.takes)
        claimer.claims += 1
        claim.front, claim.backlog_first = claimer.use == "front", claimer.claims % _BACKLOG_FIRST_EVERY == 0
        try:
            entries, more = await self._shard.submit(claim, OUTAGE if len(self._worker.store.shards) > 1 else FOREVER)
        except Unavailable:  # What it may have claimed is put back when the shard answers again: see `recover`.
            entries, more = [], True
        if more:
            claimer.backlog.set()
        return entries

    async def _set_aside(self, entries: list[str]) -> None:
        await self._shard.submit(SetAside(queue=self._queue, worker=self._worker.id, entries=entries), FOREVER)
        for claimer in self._claimers:
            if claimer.takes == "aside":
                claimer.backlog.set()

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
            if self._worker.must_check(self._shard):
                await self._worker.check_before_start(self._shard)
            running_job.set(Running(self._worker.waits, job))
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
            if self._worker.isolation.running:
                self._worker.isolation.review()

    def excuse_jobs(self) -> None:
        """Their shard is down, so they may not end for a long time. Work of other shards must not wait for that."""
        for job in self.jobs.values():
            job.allocation.leave_slot()

    async def _isolate(self, job: Job) -> None:
        self._unstarted.add(job.entry.id)
        try:
            job.allocation.leave()  # A long line of suspects must not keep other work out.
            isolation = self._worker.isolation
            job.end_isolation = await isolation.begin(self._shard, self._queue, job.entry.id, job.entry.crashes)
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
