"""A worker under one lease: what it serves, the hints that it hears, and how it ends."""

import asyncio
import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from ...client.relay import Relay
from ...model.app.actor import Actor
from ...model.app.app import Definition
from ...model.app.definitions import ActionDefinition, ListenerDefinition
from ...model.errors import RelayError
from ...store import keys
from ...store.store import FOREVER
from ...store.transport.naming import this_process
from ..actions import run_call
from ..actors.run import run_actor
from ..agents.run import run_agent
from ..dispatch.queue_reader import Source
from ..listeners.run import Listener
from ..maintenance.reaper import reap
from ..maintenance.sweeper import Chores
from .announcements import announce, queue_of, withdraw
from .lease import Lease
from .state import Options, Site

log = logging.getLogger("relay_actors")

# How long cancelled handlers get to unwind, and the last commands to reach Redis. After that the lease runs out.
_UNWIND = 2.0
_GOODBYE = 3.0


class Incarnation:
    def __init__(self, relay: Relay, options: Options, threads: ThreadPoolExecutor) -> None:
        self._cleanup = ExitStack()
        self.site = Site(f"{this_process()}-{keys.new_id()[:8]}", relay, options, threads, self._cleanup)
        self._store = self.site.store
        self._lease = Lease(self._store, self.site.worker, options.lease, self.site.lost.set)
        # Changes take turns, in the order that they were asked for: one name may go and come back at once.
        self._changing = asyncio.Lock()
        self._served: dict[str, Definition] = {}
        self._sources: dict[str, list[Source]] = {}
        self._former: list[Source] = []
        self._listeners: list[Listener] = []
        self._chores: list[Chores] = []
        self._subscriptions = 0
        self._started = False

    async def start(self, definitions: list[tuple[Definition, Any]], patience: float | None) -> None:
        self._cleanup.enter_context(self._store.signals.hearing(f"to:{self.site.worker}", self._hear))
        async with self._changing:
            await self._lease.take(patience)
            for shard in self._store.shards:
                hooks = partial(self._poke, shard.index), partial(self._reconnected, shard.index)
                self._chores.append(Chores(self.site, self._lease, shard, *hooks))
            await asyncio.gather(*(self._serve(definition, deps, patience) for definition, deps in definitions))
        self._started = True

    @property
    def taking_work(self) -> bool:
        return self._started and not self.site.draining and not self.site.lost.is_set()

    async def add(self, definition: Definition, deps: Any) -> None:
        async with self._changing:
            if self._served.get(queue_of(definition)) is not definition:
                await self._serve(definition, deps, FOREVER)

    async def remove(self, definition: ActionDefinition) -> None:
        """Calls that are running go on to their end."""
        queue = queue_of(definition)
        async with self._changing:
            self._served.pop(queue, None)
            sources = self._sources.pop(queue, [])
            self._former = [source for source in self._former if source.jobs] + sources
            await asyncio.gather(*(source.stop() for source in sources))
            self.site.gates.forget(f"action:{definition.name}")
            await asyncio.gather(*(withdraw(self.site, shard, definition.name) for shard in self._store.shards))

    async def _serve(self, definition: Definition, deps: Any, patience: float | None) -> None:
        site, queue = self.site, queue_of(definition)
        gates = site.gates.of(getattr(definition, "limits", ()))
        self._served[queue] = definition
        await announce(site, definition, patience)
        if site.draining:
            return
        if isinstance(definition, ListenerDefinition):
            self._listeners.append(Listener(site, definition, deps))
            return
        if isinstance(definition, ActionDefinition):
            label, run = f"the action {definition.name!r}", partial(run_call, site, definition, deps)
        elif isinstance(definition, Actor):
            label, run = f"the actor {definition.kind!r}", partial(run_actor, site, definition, deps)
        else:
            label, run = f"the agent {definition.kind!r}", partial(run_agent, site, definition, deps)
        self._sources[queue] = [Source(site, shard, queue, label, gates, run) for shard in self._store.shards]

    def running(self) -> list[str]:
        listening = (listener.task for listener in self._listeners if listener.busy)
        return sorted({task.get_name() for task in (*self._jobs(), *listening)})

    async def drain(self) -> None:
        """Claim nothing more, and let what runs finish. Agents are handed over as soon as no step of theirs runs."""
        self.site.draining = True
        for listener in self._listeners:
            listener.wake()
        self._tell_all_agents()
        await asyncio.gather(*(source.stop() for source in self._all_sources()))
        if running := [*self._jobs(), *(listener.task for listener in self._listeners)]:
            await asyncio.wait(running)

    async def end(self, goodbye: bool = True) -> None:
        """Cancel what still runs and, with `goodbye`, put it back, neither as a failure nor as a crash."""
        self.site.draining = True
        try:
            claiming = [source.task for source in self._all_sources()]
            for source in self._all_sources():
                for job in source.jobs.values():
                    job.interrupt()
            await _cancel([*claiming, *(listener.task for listener in self._listeners)], along=self._jobs())
            if goodbye:
                await self._say_goodbye()
        finally:
            await self._lease.stop()
            await _cancel(list(self.site.background))
            self._cleanup.close()

    async def _say_goodbye(self) -> None:
        with suppress(TimeoutError, RelayError):
            async with asyncio.timeout(_GOODBYE):
                while any(await asyncio.gather(*(chores.finish() for chores in self._chores))):
                    pass
        await self._lease.stop()
        with suppress(TimeoutError, RelayError):
            async with asyncio.timeout(_GOODBYE):
                await asyncio.gather(*(reap(shard, self.site.worker, own=True) for shard in self._store.shards))

    def _all_sources(self) -> list[Source]:
        return [*self._former, *(source for sources in self._sources.values() for source in sources)]

    def _jobs(self) -> list[asyncio.Task[None]]:
        return [job.task for source in self._all_sources() for job in source.jobs.values() if job.task]

    def _hear(self, message: str | None) -> None:
        if message is None:
            if self._subscriptions != self._store.signals.subscriptions_made:
                self._subscriptions = self._store.signals.subscriptions_made
                self._look_everywhere()
            return
        for line in message.split("\n"):
            match line.split("\t"):
                case ["work", shard, "chores"] if self._chores:
                    self._chores[int(shard)].poke()
                case ["work", shard, queue]:
                    self._poke(int(shard), queue, chosen=True)
                case ["mail", agent, _]:
                    for hearer in self.site.mail_hearers.get(agent, ()):
                        hearer()
                case ["cancel", call, _]:
                    self.site.cancel_call(call)

    def _poke(self, shard: int, queue: str, chosen: bool = False) -> None:
        if queue in self._sources:
            self._sources[queue][shard].poke(chosen)

    def _look_everywhere(self) -> None:
        """Hints were missed while there was no subscription."""
        for chores in self._chores:
            chores.poke(census=True)
        for source in self._all_sources():
            source.poke()
        self._tell_all_agents()

    def _tell_all_agents(self) -> None:
        for hearers in self.site.mail_hearers.values():
            for hearer in hearers:
                hearer()

    def _reconnected(self, shard: int) -> None:
        async def recover() -> None:
            # Twice, since a claim on the old connection can reach Redis after the new one is up.
            for pause in (0, self._lease.seconds):
                await asyncio.sleep(pause)
                for sources in list(self._sources.values()):
                    await sources[shard].recover()
                    sources[shard].poke()

        self.site.in_background(recover())


async def _cancel(tasks: list[asyncio.Task[Any]], along: Sequence[asyncio.Task[Any]] = ()) -> None:
    """Those `along` are unwinding already."""
    for task in tasks:
        task.cancel()
    if unwinding := [*tasks, *along]:
        _, stubborn = await asyncio.wait(unwinding, timeout=_UNWIND)
        for name in {task.get_name() for task in stubborn}:
            log.warning("Leaving %s behind: it is still running %g s after it was cancelled", name, _UNWIND)
