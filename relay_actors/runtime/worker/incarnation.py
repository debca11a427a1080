"""A worker under one lease: what it serves, the hints that it hears, and how it ends."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from ...client import schedules
from ...client.relay import Relay
from ...model.app.actor import Actor
from ...model.app.app import Definition
from ...model.app.definitions import ActionDefinition, ListenerDefinition
from ...model.app.schedules import ScheduleDefinition
from ...model.errors import RelayError
from ...store.ids import new_id
from ...store.outbox import drain_all
from ...store.queues import SWEEPS, Queue
from ...store.store import FOREVER
from ...store.transport.hints import CallCancelled, Deadlocked, MailCame, WorkHanded, WorkWaits, hints_in, topic_of
from ...store.transport.naming import this_process
from ...store.transport.shard import Shard
from ..actions import run_call
from ..actors.run import run_actor
from ..agents.run import run_agent
from ..dispatch.queue_reader import OUTAGE, QueueReader
from ..listeners.run import Listener
from ..maintenance.archiver import start_archiving
from ..maintenance.deadlocks import break_cycles
from ..maintenance.reaper import reap
from ..maintenance.roll_call import RollCaller
from ..maintenance.sweeper import Sweeper
from .announcements import announcement, queue_of, withdraw
from .state import WorkerOptions, WorkerState

log = logging.getLogger("relay_actors")

# How long cancelled handlers get to unwind, and the last commands to reach Redis. After that the lease runs out.
_UNWIND = 2.0
_GOODBYE = 3.0


class Incarnation:
    """Everything that must go when the lease does. `Worker` makes a new one after each loss."""

    def __init__(self, relay: Relay, options: WorkerOptions, threads: ThreadPoolExecutor) -> None:
        self._cleanup = ExitStack()
        self.worker = WorkerState(f"{this_process()}-{new_id()[:8]}", relay, options, threads, self._cleanup)
        self._store, self._scope = self.worker.store, relay._scope
        self._lease = self.worker.lease
        # Changes take turns, in the order that they were asked for: one name may go and come back at once.
        self._changing = asyncio.Lock()
        self._served: dict[Queue, Definition] = {}
        self._readers: dict[Queue, list[QueueReader]] = {}
        self._fronts: dict[Queue, Queue] = {}
        self._former: list[QueueReader] = []
        self._listeners: list[Listener] = []
        self._sweepers: list[Sweeper] = []
        self._subscriptions = 0
        self._started = False

    async def start(self, definitions: list[tuple[Definition, Any]], timeout: float | None) -> None:
        self._cleanup.enter_context(self._store.signals.hearing(topic_of(self.worker.id), self._hear))
        async with self._changing:
            await self._lease.take(timeout)
            for shard in self._store.shards:
                hooks = partial(self._notify, shard.index), partial(self._reconnected, shard.index)
                self._sweepers.append(Sweeper(self.worker, shard, *hooks))
                if len(self._store.shards) > 1:
                    self.worker.in_background(self._work_around_outages(shard))
            await self._lease.until_present()
            self.worker.in_background(RollCaller(self.worker).run())
            self.worker.in_background(break_cycles(self.worker))
            if self._store.archive.id:
                start_archiving(self.worker)
            await asyncio.gather(*(self._serve(definition, deps, timeout) for definition, deps in definitions))
        self._started = True

    @property
    def taking_work(self) -> bool:
        return self._started and not self.worker.draining and not self.worker.lost.is_set()

    async def add(self, definition: Definition, deps: Any) -> None:
        async with self._changing:
            if self._served.get(queue_of(definition)) is not definition:
                await self._serve(definition, deps, FOREVER)

    async def remove(self, definition: ActionDefinition) -> None:
        """Calls that are running go on to their end."""
        queue = queue_of(definition)
        async with self._changing:
            self._served.pop(queue, None)
            readers = self._readers.pop(queue, [])
            self._former = [reader for reader in self._former if reader.jobs] + readers
            await asyncio.gather(*(reader.stop() for reader in readers))
            self.worker.limiters.forget(f"action:{definition.name}")
            await asyncio.gather(*(withdraw(self.worker, shard, definition.name) for shard in self._store.shards))

    async def _serve(self, definition: Definition, deps: Any, timeout: float | None) -> None:
        worker, queue = self.worker, queue_of(definition)
        self._served[queue] = definition
        await worker.limiters.define(limits := getattr(definition, "limits", ()), timeout)
        await self._store.everywhere(announcement(worker, definition), timeout)
        if worker.draining:
            return
        if isinstance(definition, ScheduleDefinition):
            await schedules.declare(self._store, self._scope, definition, timeout)
            return
        if isinstance(definition, ListenerDefinition):
            self._listeners.append(Listener(worker, definition, deps))
            return
        if isinstance(definition, ActionDefinition):
            label, run = f"the action {definition.name!r}", partial(run_call, worker, definition, deps)
        elif isinstance(definition, Actor):
            label, run = f"the actor {definition.kind!r}", partial(run_actor, worker, definition, deps)
        else:
            label, run = f"the agent {definition.kind!r}", partial(run_agent, worker, definition, deps)
        self._fronts[queue.front] = queue
        self._readers[queue] = [QueueReader(worker, shard, queue, label, limits, run) for shard in self._store.shards]

    def running(self) -> list[str]:
        listening = (listener.task for listener in self._listeners if listener.busy)
        return sorted({task.get_name() for task in (*self._jobs(), *listening)})

    async def drain(self) -> None:
        """Claim nothing more, and let what runs finish. Agents are handed over as soon as no step of theirs runs."""
        self.worker.draining = True
        for listener in self._listeners:
            listener.wake()
        self._tell_all_agents()
        await asyncio.gather(*(reader.stop() for reader in self._all_readers()))
        if running := [*self._jobs(), *(listener.task for listener in self._listeners)]:
            await asyncio.wait(running)

    async def end(self, goodbye: bool = True) -> None:
        """Cancel what still runs and, with `goodbye`, put it back, neither as a failure nor as a crash."""
        self.worker.draining = True
        try:
            claiming = [reader.task for reader in self._all_readers()]
            for reader in self._all_readers():
                for job in reader.jobs.values():
                    job.interrupt()
            await _cancel([*claiming, *(listener.task for listener in self._listeners)], along=self._jobs())
            if goodbye:
                await self._say_goodbye()
        finally:
            await self._lease.stop()
            await _cancel(list(self.worker.background))
            self._cleanup.close()

    async def _say_goodbye(self) -> None:
        with suppress(TimeoutError, RelayError):
            async with asyncio.timeout(_GOODBYE):
                await asyncio.gather(*(sweeper.stop() for sweeper in self._sweepers))
                await drain_all(self._store.shards, _GOODBYE)  # This may be the last worker.
        await self._lease.stop()
        with suppress(TimeoutError, RelayError):
            async with asyncio.timeout(_GOODBYE):
                await asyncio.gather(*(reap(shard, self.worker.id, own=True) for shard in self._store.shards))

    def _all_readers(self) -> list[QueueReader]:
        return [*self._former, *(reader for readers in self._readers.values() for reader in readers)]

    def _jobs(self) -> list[asyncio.Task[None]]:
        return [job.task for reader in self._all_readers() for job in reader.jobs.values() if job.task]

    def _hear(self, message: str | None) -> None:
        if message is None:
            if self._subscriptions != self._store.signals.subscriptions_made:
                self._subscriptions = self._store.signals.subscriptions_made
                self._look_everywhere()
            return
        for hint in hints_in(message):
            match hint:
                case WorkWaits(shard, queue) if queue == SWEEPS and self._sweepers:
                    self._sweepers[shard].notify()
                case WorkWaits(shard, queue):
                    self._notify(shard, queue, chosen=True)
                case WorkHanded(shard, queue, offer, entries) if queue in self._readers:
                    self._readers[queue][shard].take_handed(offer, entries)
                case MailCame(agent):
                    for hearer in self.worker.mail_hearers.get(agent, ()):
                        hearer()
                case CallCancelled(call, actor):
                    self.worker.cancel_call(call, actor)
                case Deadlocked(job, reason):
                    self.worker.waits.fail(job, reason)

    def _notify(self, shard: int, queue: Queue, chosen: bool = False) -> None:
        if readers := self._readers.get(self._fronts.get(queue, queue)):
            readers[shard].notify(chosen, front=queue in self._fronts)

    def _look_everywhere(self) -> None:
        """Hints were missed while there was no subscription."""
        for sweeper in self._sweepers:
            sweeper.notify(census=True)
        for reader in self._all_readers():
            reader.notify()
            reader.look_for_handed()
        self._tell_all_agents()

    def _tell_all_agents(self) -> None:
        for hearers in self.worker.mail_hearers.values():
            for hearer in hearers:
                hearer()

    async def _work_around_outages(self, shard: Shard) -> None:
        while True:
            await shard.until(down=True)
            await asyncio.sleep(OUTAGE)
            if shard.down and not all(each.down for each in self._store.shards):
                for readers in self._readers.values():
                    readers[shard.index].excuse_jobs()

    def _reconnected(self, shard: int) -> None:
        async def recover() -> None:
            # After a failover, a reaper might not know to look for this worker's work in all of its queues.
            again = (announcement(self.worker, self._served[queue]) for queue in self._readers)
            await asyncio.gather(*(self._store.shards[shard].submit(command, FOREVER) for command in again))
            # Twice, since a claim on the old connection can reach Redis after the new one is up.
            for pause in (0, self._lease.seconds):
                await asyncio.sleep(pause)
                for readers in list(self._readers.values()):
                    await readers[shard].recover()
                    readers[shard].notify()

        self._tell_all_agents()  # After a failover, their next commits show whether Redis still has the last.
        self.worker.in_background(recover())


async def _cancel(tasks: list[asyncio.Task[Any]], along: Sequence[asyncio.Task[Any]] = ()) -> None:
    """Those `along` are unwinding already."""
    for task in tasks:
        task.cancel()
    if unwinding := [*tasks, *along]:
        _, stubborn = await asyncio.wait(unwinding, timeout=_UNWIND)
        for name in {task.get_name() for task in stubborn}:
            log.warning("Leaving %s behind: it is still running %g s after it was cancelled", name, _UNWIND)
