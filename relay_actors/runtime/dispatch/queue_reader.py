"""Where the next job is chosen: claiming as many of a queue's entries as there are slots and permits for.

Each queue has a reader in each shard, and they take turns at the slots. Within one, lua/queues/claim.lua gives
the entries in order. The permits that all work shares are taken before a claim. A tenant's own are taken after it,
since only then is the tenant known: one that has none left is held back in Redis, and served as its permits come.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable

from msgspec import Struct, field

from ...client.scope import running_job
from ...model.errors import Unavailable
from ...model.limits import Limit
from ...store.commands.base import LeaseLost
from ...store.commands.workers import (
    FORMAT_1_ASIDE,
    NEW,
    SUSPECT,
    Claim,
    SetAside,
    queue_entries,
    requeue_command,
    section_for,
)
from ...store.queues import Queue, QueueEntry
from ...store.store import FOREVER
from ...store.transport.shard import BATCH_COMMANDS, Shard
from ..capacity.allocation import Allocation
from ..capacity.limits import Grant, Limiter, in_order, keep_only, take_all, try_all, without_rates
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
# Of one tenant in one claim, where they may have to be handed back.
_MOST_ON_TRUST = 4
# The others that are held back wait for their holds to lapse.
_MOST_HELD_TENANTS = 256
OUTAGE = 2.0
"""Seconds after which the claims and jobs of a shard that is down give their slots to the other shards."""


_Admitted = tuple[QueueEntry, tuple[Limiter, ...]]
"""An entry that may start, and the limiters of its tenant, whose permits it holds."""


class _Claimer(Struct):
    """One way to claim. New agents that wait for a rate have a `section`, so that those that resume pass them.

    Each is there twice: for slots that are free, and for those that are lent, which only the queue's front may `use`.
    One for a `tenant` that is held back lasts as long as that is. It also takes what its agents' steps `need`.
    """

    use: Use
    section: str = ""
    tenant: str | None = None
    need: tuple[Limiter, ...] = ()
    claims: int = 0
    turn: int = 0
    backlog: asyncio.Event = field(default_factory=asyncio.Event)


class QueueReader:
    """`run` does a job. `label` names its task, in warnings."""

    def __init__(
        self,
        worker: WorkerState,
        shard: Shard,
        queue: Queue,
        label: str,
        limits: tuple[Limit, ...],
        run: Callable[[Job], Awaitable[None]],
    ) -> None:
        self._worker, self._shard, self._queue = worker, shard, queue
        self._label, self._limits, self._run = label, limits, run
        self.jobs: dict[str, Job] = {}
        self._unstarted: set[str] = set()
        self._claimers = [_Claimer("backlog"), _Claimer("front")]
        self._for_new = {each.use: _Claimer(each.use, NEW) for each in self._claimers if queue.type == "agent"}
        self._for_held: dict[tuple[str, str], tuple[_Claimer, asyncio.Task[None]]] = {}
        self._claiming = asyncio.Lock()
        self._stopped = self._has_offered = False
        self._recoveries = 0
        self._may_offer = not limits and worker.store.trusts_hints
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
            self._recoveries += 1
            await self._put_back_all_of(self._worker.id)

    def take_handed(self, offer: int, text: str) -> None:
        """A recovery that began after the offer may have put the entry back, and then it must not run here too."""
        slots = self._worker.slots
        is_ours = text and offer == self._recoveries and not self._stopped
        if is_ours and slots.take(1, "backlog", self._queue):
            self._start(self._job(queue_entries(text)[0]))
        else:
            self._worker.in_background(self.recover())

    def look_for_handed(self) -> None:
        """Hints were lost, and one may have brought an entry."""
        if self._has_offered:
            self._worker.in_background(self.recover())

    def _offer(self) -> int | None:
        """Only a worker with nothing else to run makes one, since other jobs could block its loop."""
        if self._worker.slots.jobs or not self._may_offer or self._stopped or self._claiming.locked():
            return None
        if self._claimers[0].backlog.is_set():
            return None  # What waits already has its order.
        self._has_offered = True
        return self._recoveries

    async def _put_back_all_of(self, holder: str) -> None:
        entries = [entry for entry in await held_by(self._shard, self._queue, holder) if entry.id not in self.jobs]
        await asyncio.gather(*(self._shard.submit(requeue_command(self._queue, each), FOREVER) for each in entries))

    async def _claim_in_all_ways(self) -> None:
        tasks = [asyncio.create_task(self._claim_forever(each)) for each in (*self._claimers, *self._for_new.values())]
        try:
            if self._for_new:
                await self._put_back_all_of(FORMAT_1_ASIDE)
            await asyncio.gather(*tasks)
        finally:
            for task in (*tasks, *(task for _, task in self._for_held.values())):
                task.cancel()

    async def _claim_forever(self, claimer: _Claimer) -> None:
        clock, batch, last_claim = self._worker.store.loop.time, _FIRST_BATCH, 0.0
        while claimer.tenant is None or self._goes_on_serving(claimer):
            await claimer.backlog.wait()
            if clock() - last_claim > _LULL:
                batch = _FIRST_BATCH
            if await self._claim(claimer, batch) == batch:
                batch = min(2 * batch, BATCH_COMMANDS)
            last_claim = clock()

    def _serve_held(self, section: str, tenant: str, need: tuple[Limiter, ...] = ()) -> None:
        if (section, tenant) not in self._for_held and len(self._for_held) < _MOST_HELD_TENANTS and not self._stopped:
            claimer = _Claimer("resuming", section, tenant, need)
            self._for_held[section, tenant] = claimer, self._worker.in_background(self._serve(claimer, tenant))
        if serving := self._for_held.get((section, tenant)):
            serving[0].backlog.set()

    async def _serve(self, claimer: _Claimer, tenant: str) -> None:
        try:
            await self._claim_forever(claimer)
        finally:
            del self._for_held[claimer.section, tenant]
            if claimer.backlog.is_set() and not self._shard.closed:  # Another worker is to go on with it.
                lift = Claim(queue=self._queue, worker=self._worker.id, count=0, section=claimer.section, tenant=tenant)
                self._shard.submit(lift, FOREVER)

    def _goes_on_serving(self, claimer: _Claimer) -> bool:
        """A full worker gives a tenant back its usual turns, which another worker may have room for."""
        if claimer.need:
            return claimer.backlog.is_set()
        slots = self._worker.slots
        claimer.use = "front" if slots.is_full and not slots.room("backlog", self._queue) else "backlog"
        return claimer.backlog.is_set() and (claimer.use == "backlog" or slots.room("front", self._queue) > 0)

    def _limiters(self, claimer: _Claimer, tenant: str | None) -> tuple[Limiter, ...]:
        """Those that all work shares, or a tenant's own. A kind's rate counts only first starts."""
        if not self._limits:
            return ()
        limiters = self._worker.limiters.of(self._limits, tenant)
        return limiters if self._queue.type == "action" or claimer.section == NEW else without_rates(limiters)

    def _needed_first(self, claimer: _Claimer) -> tuple[Limiter, ...]:
        shared = self._limiters(claimer, None)
        if claimer.tenant is None:
            return shared
        return in_order(claimer.need, self._limiters(claimer, claimer.tenant), shared)

    async def _claim(self, claimer: _Claimer, wanted: int) -> int:
        slots, use = self._worker.slots, claimer.use
        if self._shard.down:
            await self._shard.until(down=False)
        await slots.wait_for_room(use, self._queue)
        taken, limiters = slots.take(wanted, use, self._queue), self._needed_first(claimer)
        grants: list[Grant] = []
        entries, started = [], 0
        try:
            # The first try keeps its slots, or on a full worker others would always have them by the time it succeeds.
            permitted, grants = await try_all(limiters, taken)
            if not permitted:
                # Work that waits for a permit stays in Redis, and holds no slot.
                slots.give(taken)
                taken = 0
                permitted, grants = await take_all(limiters, wanted)
                if limiters == self._needed_first(claimer):  # They may have been changed meanwhile.
                    taken = slots.take(permitted, use, self._queue)
            async with self._claiming:
                if taken and not self._stopped:
                    entries = await self._read(claimer, min(permitted, taken))
                held = tuple(each for each in limiters if each not in claimer.need)
                admitted = await self._admit(claimer, entries) if self._limits else [(each, ()) for each in entries]
                jobs = [self._job(entry, own + held, claimer.need) for entry, own in admitted]
                started = len(jobs)
                if claimer.backlog.is_set():
                    # The next claim then goes out first, and Redis works on it while these run.
                    self._worker.store.loop.call_soon(self._start, *jobs)
                else:
                    self._start(*jobs)
        finally:
            slots.give(taken - started)
            keep_only(grants, started)
        return len(entries)

    async def _read(self, claimer: _Claimer, count: int) -> list[QueueEntry]:
        claimer.backlog.clear()
        claimer.claims += 1
        claim = Claim(queue=self._queue, worker=self._worker.id, count=count, section=claimer.section)
        claim.tenant, claim.turn = claimer.tenant, claimer.turn
        claim.front, claim.backlog_first = claimer.use == "front", claimer.claims % _BACKLOG_FIRST_EVERY == 0
        if claimer.tenant is None and self._limits and self._worker.limiters.count_tenants(self._limits):
            claim.most = _MOST_ON_TRUST
        try:
            timeout = OUTAGE if len(self._worker.store.shards) > 1 else FOREVER
            entries, more, claimer.turn, has_new = await self._shard.submit(claim, timeout)
        except Unavailable:  # What it may have claimed is put back when the shard answers again: see `recover`.
            entries, more, has_new = [], True, False
        if more:
            claimer.backlog.set()
        if has_new and claimer.section != NEW and claimer.use in self._for_new:
            self._for_new[claimer.use].backlog.set()
        return entries

    async def _admit(self, claimer: _Claimer, entries: list[QueueEntry]) -> list[_Admitted]:
        """Those that may start, in their order. The others go back."""
        if self._for_new and claimer.section == "" and self._worker.limiters.have_a_rate(self._limits):
            await self._set_aside([entry for entry in entries if entry.is_first_start], NEW)
            entries = [entry for entry in entries if not entry.is_first_start]
        if claimer.tenant is not None or not self._worker.limiters.count_tenants(self._limits):
            return [(entry, ()) for entry in entries]
        by_tenant: defaultdict[str, list[QueueEntry]] = defaultdict(list)
        for entry in entries:
            by_tenant[entry.tenant].append(entry)
        permits: dict[str, tuple[Limiter, ...]] = {}

        async def admit(tenant: str, own: list[QueueEntry]) -> None:
            limiters = self._limiters(claimer, tenant)
            permitted, _ = await try_all(limiters, len(own))
            permits.update((entry.id, limiters) for entry in own[:permitted])
            await self._set_aside(own[permitted:], claimer.section, tenant)

        await asyncio.gather(*(admit(*each) for each in by_tenant.items()))
        return [(entry, permits[entry.id]) for entry in entries if entry.id in permits]

    async def _set_aside(self, entries: list[QueueEntry], section: str, tenant: str | None = None) -> None:
        if not entries:
            return
        ids = [entry.id for entry in entries]
        command = SetAside(queue=self._queue, worker=self._worker.id, entries=ids, section=section, tenant=tenant)
        await self._shard.submit(command, FOREVER)
        if tenant is not None:
            self._serve_held(section, tenant)
        else:
            for claimer in self._for_new.values():
                claimer.backlog.set()

    def _job(self, entry: QueueEntry, permits: tuple[Limiter, ...] = (), credit: tuple[Limiter, ...] = ()) -> Job:
        allocation = Allocation(self._worker.slots, self._queue, permits, credit)
        job = self.jobs[entry.id] = Job(self._shard, entry, allocation, self._offer)
        return job

    def _start(self, *jobs: Job) -> None:
        create_task = self._worker.store.loop.create_task
        for job in jobs:
            job.task = create_task(self._work(job), name=self._label)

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
            if job.needs:
                self._serve_held(section_for(each.limit.name for each in job.needs), job.entry.tenant, job.needs)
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
