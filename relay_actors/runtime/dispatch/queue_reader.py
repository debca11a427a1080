"""Claiming one queue's entries in one shard, and running each as a job."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from msgspec import Struct, field

from ...model.errors import Unavailable
from ...store import keys
from ...store.commands.base import pairs
from ...store.commands.limits import ClaimAside, SetAside
from ...store.commands.workers import SUSPECT, Claim
from ...store.store import FOREVER
from ...store.transport.shard import BATCH_COMMANDS, Shard
from ..capacity.allocation import Seat
from ..capacity.limits import Gate, Grant, keep_only, take_all, try_all, without_rates
from ..execution.handlers import LOOP_ENDINGS
from ..maintenance.reaper import pending_of, requeue_command
from ..worker.lease import LeaseLost, owned
from ..worker.state import Job, Site

log = logging.getLogger("relay_actors")

# After a lull, claims start small and double, so that a burst spreads over the workers instead of going to the first.
_FIRST_BITE = 2
_LULL = 0.1


class _Lane(Struct):
    """One way to claim. A kind with a rate has two, so that agents that resume never queue behind new ones."""

    gates: tuple[Gate, ...]
    claim: Callable[..., Claim | ClaimAside] = Claim
    sets_new_aside: bool = False
    backlog: asyncio.Event = field(default_factory=asyncio.Event)


def _lanes_of(queue: str, gates: tuple[Gate, ...]) -> list[_Lane]:
    if not queue.startswith(keys.ready("")):
        return [_Lane(gates)]
    if without_rates(gates) == gates:
        # The kind may have had a rate before a deploy.
        return [_Lane(gates, partial(Claim, aside_too=True))]
    return [_Lane(without_rates(gates), sets_new_aside=True), _Lane(gates, ClaimAside)]


class Source:
    def __init__(
        self,
        site: Site,
        shard: Shard,
        queue: str,
        label: str,
        gates: tuple[Gate, ...],
        run: Callable[[Job], Awaitable[None]],
    ) -> None:
        self._site, self._shard, self._queue = site, shard, queue
        self._label, self._gates, self._run = label, gates, run
        self.jobs: dict[str, Job] = {}
        self._unstarted: set[str] = set()
        self._lanes = _lanes_of(queue, gates)
        self._claiming = asyncio.Lock()
        self._stopped = False
        self.task = site.in_background(self._claim_in_all_lanes())
        self.poke()

    def poke(self, chosen: bool = False) -> None:
        """There may be work. A worker that was `chosen` to hear of it, and has no room, passes that on."""
        for lane in self._lanes:
            lane.backlog.set()
        if chosen and (self._stopped or not self._site.slots.room(self._queue)):
            self._shard.submit(Claim(queue=self._queue, worker=self._site.worker, count=0), FOREVER)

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
            async for entry, subject in pending_of(self._shard, self._queue, self._site.worker):
                if entry not in self.jobs:
                    await self._shard.submit(requeue_command(self._queue, entry, subject), FOREVER)

    async def _claim_in_all_lanes(self) -> None:
        lanes = [asyncio.create_task(self._claim_forever(lane)) for lane in self._lanes]
        try:
            await asyncio.gather(*lanes)
        finally:
            for lane in lanes:
                lane.cancel()

    async def _claim_forever(self, lane: _Lane) -> None:
        clock, bite, last_claim = self._site.store.loop.time, _FIRST_BITE, 0.0
        while True:
            await lane.backlog.wait()
            if clock() - last_claim > _LULL:
                bite = _FIRST_BITE
            if await self._claim(lane, bite) == bite:
                bite = min(2 * bite, BATCH_COMMANDS)
            last_claim = clock()

    async def _claim(self, lane: _Lane, wanted: int) -> int:
        slots, queue = self._site.slots, self._queue
        await slots.wait_for_room(queue)
        taken = self._take_slots(wanted)
        grants: list[Grant] = []
        entries, started = [], 0
        try:
            # The first try keeps its slots, or on a full worker others would always have them by the time it succeeds.
            permitted, grants = await try_all(lane.gates, len(taken))
            if not permitted:
                # Work that waits for a permit stays in Redis, and holds no slot.
                while taken:
                    slots.give(queue, taken.pop())
                permitted, grants = await take_all(lane.gates, wanted)
                taken = self._take_slots(permitted)
            async with self._claiming:
                if taken and not self._stopped:
                    entries = await self._read(lane, min(permitted, len(taken)))
                aside = []
                for entry, flat in entries:
                    fields = pairs(flat)
                    if lane.sets_new_aside and fields.get("first") == "1":
                        aside.append(entry)
                    else:
                        self._start(Job(self._shard, entry, fields, Seat(slots, self._gates, queue, taken.pop())))
                        started += 1
                if aside:
                    await self._shard.submit(SetAside(queue=queue, worker=self._site.worker, entries=aside), FOREVER)
                    self._lanes[-1].backlog.set()
        finally:
            for borrowed in taken:
                slots.give(queue, borrowed)
            keep_only(grants, started)
        return len(entries)

    def _take_slots(self, wanted: int) -> list[bool]:
        slots = self._site.slots
        taken = slots.take_up_to(wanted, self._queue)
        slots.offer()
        return taken

    async def _read(self, lane: _Lane, count: int) -> list[Any]:
        lane.backlog.clear()
        reply = await self._shard.submit(lane.claim(queue=self._queue, worker=self._site.worker, count=count), FOREVER)
        entries: list[Any] = owned(reply)[1]
        if len(entries) == count:
            lane.backlog.set()
        return entries

    def _start(self, job: Job) -> None:
        self.jobs[job.entry] = job
        job.task = self._site.store.loop.create_task(self._work(job), name=self._label)

    async def _work(self, job: Job) -> None:
        job.begun = True
        try:
            if job.interrupted:
                raise asyncio.CancelledError
            if "crashes" in job.fields and int(job.fields["crashes"]) >= SUSPECT:
                await self._await_trial(job)
            await self._run(job)
        except LOOP_ENDINGS:
            raise
        except BaseException as error:
            self._cut_short(job, error)
        else:
            if job.acquit:
                job.acquit()
        finally:
            if self.jobs.get(job.entry) is job:
                del self.jobs[job.entry]
            job.task = None
            job.seat.leave()

    async def _await_trial(self, job: Job) -> None:
        self._unstarted.add(job.entry)
        try:
            job.seat.leave()  # A long line of suspects must not keep other work out.
            job.acquit = await self._site.trials.begin(self._shard, self._queue, job.entry)
            await job.seat.retake()
        finally:
            self._unstarted.discard(job.entry)

    def _cut_short(self, job: Job, error: BaseException) -> None:
        """Harmless if the entry has moved on. A fault that is not the engine's doing is a crash, so it cannot loop."""
        if self._shard.closed:
            return  # Whoever reaps this worker puts it back.
        crashed = not (job.interrupted or isinstance(error, LeaseLost | Unavailable))
        if crashed:
            log.error("The worker %s failed while running %s", self._site.worker, self._label, exc_info=error)
        subject = job.fields.get("call") or job.fields.get("agent", "")
        self._site.in_background(self._put_back(job, subject, crashed))

    async def _put_back(self, job: Job, subject: str, crashed: bool) -> None:
        try:
            await self._shard.submit(requeue_command(self._queue, job.entry, subject, crashed), FOREVER)
        finally:
            if job.acquit:
                job.acquit()
