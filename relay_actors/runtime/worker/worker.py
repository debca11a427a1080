"""`Worker`: runs an `App` on a `Relay`."""

import asyncio
import logging
from collections.abc import Awaitable, Collection, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import Any, Self

from ...client.relay import Relay
from ...client.schedules import plan_of
from ...model.app.app import App, Definition
from ...model.app.definitions import ActionDefinition, ListenerDefinition
from ...model.app.lifespans import open_lifespan
from ...model.app.schedules import ScheduleDefinition
from ...model.durations import Duration, backoff, seconds
from ...model.limits import check_agreement
from ...store.commands.base import LeaseLost
from ...store.store import FOREVER
from ..listeners.run import catch_up
from .announcements import description_of
from .incarnation import Incarnation
from .state import WorkerOptions

log = logging.getLogger("relay_actors")

# Threads start only as they are needed. Slots are the real bound, but a thread cannot be stopped at its timeout,
# and an agent may run many steps at once, so the pool must not be what others wait for.
_MOST_THREADS = 4096
# A worker of an earlier release tells nobody that it has gone.
_STANDBY_POLL = 0.25


class Worker:
    """An async context manager: ready on entry, drained on exit.

    `concurrency` is how many calls and agents this process runs at once. Its work is taken over if it dies, or is
    silent for `lease`. On exit, running work has `drain` to finish, and then goes back to the queue. A parked agent
    stays in memory for `linger`, or longer if its log is long. `deps` stands in for the app's lifespan. `force_replay`
    evicts and replays agents at every operation, to show in tests that their code survives it.

    A parked agent earns a second in memory for each 100 operations in its log. `force_replay` makes an agent's time
    grow with the square of its operations.

    Nested work is the calls, agents and messages that running work has started or sent, and whatever those start in
    turn. In each queue, work that was taken over goes first, then nested work, then the backlog, which passes nested
    work at every fourth claim. A wait for something that the job did not start, such as an event, may need the
    backlog. Its slot can go to a queue that has no job waiting on this worker. If every job waits, the other queues
    get one more job after a second, the next after two, and so on.

    On exit a listener finishes the event in hand, and an agent is handed over as soon as none of its steps runs.

    The lease is renewed every quarter of `lease`. A handler that blocks the event loop keeps its work, and a warning
    names it, but the lease is given up if the loop is stuck for 5 minutes. A killed worker is noticed sooner, because
    Redis drops its subscription and peers look twice a second; a worker whose connections are reset has 1.2 s to come
    back. Where `PUBSUB NUMSUB` is forbidden, only leases count.

    A worker that has lost its lease cancels its async handlers and starts afresh under a new `id`. Once its lease may
    have run out, it starts no attempt until Redis has confirmed the lease.

    A forked child holds none of its parent's connections to Redis. Under `relay-actors worker`, `relay-actors serve`
    and arq's `host` it also starts with Python's own handling of SIGTERM and SIGINT, so `terminate()` ends it, and
    without the listening sockets of the monitor and the gateway.
    """

    def __init__(
        self,
        app: App,
        relay: Relay,
        *,
        concurrency: int = 256,
        lease: Duration = 10,
        drain: Duration = 25,
        deps: Any = None,
        linger: Duration = 2,
        force_replay: bool = False,
    ) -> None:
        if not isinstance(app, App) or not isinstance(relay, Relay):
            raise TypeError(f"Worker takes an App and a Relay, got {app!r} and {relay!r}")
        if not isinstance(concurrency, int) or concurrency < 1:
            raise ValueError(f"concurrency must be a whole number, 1 or more, got {concurrency!r}")
        if seconds(lease, "lease") < 0.1:
            raise ValueError(f"lease must be 0.1 s or more, got {lease!r}")
        self._app, self._relay, self._given_deps = app, relay, deps
        self._options = WorkerOptions(
            concurrency, seconds(lease, "lease"), seconds(drain, "drain"), seconds(linger, "linger"), force_replay
        )
        self._deps: dict[App, Any] = {}
        self._incarnation: Incarnation | None = None
        self._running = self._standing_by = False
        self._cleanup: AsyncExitStack | None = None

    @property
    def id(self) -> str | None:
        """Its consumer name in Redis while it runs. It changes if the lease is ever lost."""
        return self._incarnation.worker.id if self._incarnation else None

    @property
    def healthy(self) -> bool:
        """Whether it is taking work: it has started, holds its lease, reaches Redis, and is not draining.

        Also while it waits for the workers of an earlier release to stop, so that a rolling deploy goes on.
        """
        taking_work = self._incarnation is not None and self._incarnation.taking_work
        return (taking_work or self._standing_by) and self._relay.healthy

    async def __aenter__(self) -> Self:
        if self._running:
            raise RuntimeError("this Worker is running already")
        async with AsyncExitStack() as cleanup:
            self._running = True
            cleanup.callback(setattr, self, "_running", False)
            self._store = self._relay._store
            cleanup.callback(self._deps.clear)
            for app in self._app._family():
                if self._lacks_deps(app):
                    self._deps[app] = await cleanup.enter_async_context(open_lifespan(app._lifespan, app))
            self._admit(self._app._definitions.values())
            self._threads = ThreadPoolExecutor(_MOST_THREADS, "relay-actors handler")
            cleanup.callback(self._threads.shutdown, wait=False, cancel_futures=True)
            self._app._observers.append(self)
            cleanup.callback(self._app._observers.remove, self)
            cleanup.push_async_callback(self._store.archive.settle)
            cleanup.push_async_callback(self._end)
            cleanup.callback(setattr, self, "_standing_by", False)
            if older := await self._store.namespace.admit_worker(None):
                self._standing_by = True
                log.warning("This worker takes no work until those of an earlier release stop: %s", ", ".join(older))
            else:
                await self._begin(None)
            cleanup.push_async_callback(self._drain, asyncio.create_task(self._outlive_leases()))
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        cleanup, self._cleanup = self._cleanup, None
        if cleanup:
            await cleanup.aclose()

    async def catch_up(self) -> None:
        """Wait until the app's durable listeners, on any worker, are done with every event that there is now."""
        if self._cleanup is None:
            raise RuntimeError("this Worker is not running: use it inside `async with Worker(...) as worker`")
        if self._relay._announcing:
            await asyncio.wait(self._relay._announcing)
        groups = [each.group for each in self._app._definitions.values() if isinstance(each, ListenerDefinition)]
        await catch_up(self._store, groups)

    async def _begin(self, timeout: float | None) -> None:
        await self._store.archive.admit_worker(self._store.shards[0])
        while True:
            self._incarnation = Incarnation(self._relay, self._options, self._threads)
            definitions = [(each, self._deps_of(each)) for each in self._app._definitions.values()]
            try:
                return await self._incarnation.start(definitions, timeout)
            except LeaseLost:  # The lease in one shard can run out while another shard is failing over.
                await self._end()

    async def _drain(self, keeper: asyncio.Task[None]) -> None:
        keeper.cancel()
        await asyncio.wait([keeper])
        if self._incarnation and not self._incarnation.worker.lost.is_set():
            worker = self._incarnation.worker
            ends = worker.in_background(self._incarnation.drain()), worker.in_background(worker.lost.wait())
            await asyncio.wait(ends, timeout=self._options.drain, return_when=asyncio.FIRST_COMPLETED)

    async def _end(self) -> None:
        incarnation, self._incarnation = self._incarnation, None
        if incarnation:
            await incarnation.end()

    async def _outlive_leases(self) -> None:
        """A worker that was paused or cut off, or whose Redis came back empty, starts again under a new name."""
        loop, failures = asyncio.get_running_loop(), 0
        if self._standing_by:
            await self._begin_when_possible()
            self._standing_by = False
        while self._incarnation:
            began = loop.time()
            await self._incarnation.worker.lost.wait()
            running = ", ".join(self._incarnation.running()) or "nothing"
            log.warning("The worker %s lost its lease while running %s; it starts afresh", self.id, running)
            ending = asyncio.create_task(self._end())
            try:
                await asyncio.shield(ending)
            finally:
                await ending  # A worker that is stopped just now must still unwind its jobs and put them back.
            failures = failures + 1 if loop.time() - began < self._options.lease else 0
            await asyncio.sleep(backoff(0.05, failures, longest=5.0))
            await self._begin_when_possible()

    async def _begin_when_possible(self) -> None:
        try:
            await self._store.restore_namespace()
            while await self._store.namespace.admit_worker(FOREVER):  # noqa: ASYNC110
                await asyncio.sleep(_STANDBY_POLL)
            await self._begin(FOREVER)
        except Exception as error:
            log.error("The worker could not start afresh, and will try again: %r", error)
            self._incarnation = self._incarnation or Incarnation(self._relay, self._options, self._threads)
            self._incarnation.worker.lost.set()

    def _deps_of(self, definition: Definition) -> Any:
        """Those of the innermost app that has both the definition and a lifespan."""
        if self._given_deps is not None:
            return self._given_deps
        owners = [app for app in self._deps if any(each is definition for each in app._definitions.values())]
        return self._deps[owners[-1]] if owners else None

    def _lacks_deps(self, app: App) -> bool:
        return app._lifespan is not None and self._given_deps is None and app not in self._deps

    # As an observer of its app

    def _admit(self, definitions: Collection[Definition], apps: Collection[App] = ()) -> None:
        if any(map(self._lacks_deps, apps)):
            raise RuntimeError("a running worker cannot open another lifespan: include this app before it starts")
        for definition in definitions:
            description_of(self._relay.settings, definition)
            if isinstance(definition, ScheduleDefinition):
                plan_of(self._relay.settings, self._relay._scope, definition)
        everything = (*self._app._definitions.values(), *definitions)
        check_agreement(limit for definition in everything for limit in getattr(definition, "limits", ()))

    def _added(self, definition: Definition) -> None:
        if asyncio._get_running_loop() is not self._store.loop:
            # The thread's caller can be back on the loop before any callback has run there.
            self._relay._announcing.add(passing := self._store.loop.create_future())
            self._store.loop.call_soon_threadsafe(self._added_from_thread, definition, passing)
        elif self._incarnation and self._app._holds(definition):
            announcing = self._change(self._incarnation, self._incarnation.add(definition, self._deps_of(definition)))
            # So that a call by bare name, made straight away on the same Relay, finds it announced.
            self._relay._announcing.add(announcing)
            announcing.add_done_callback(self._relay._announcing.discard)

    def _added_from_thread(self, definition: Definition, passing: asyncio.Future[None]) -> None:
        self._relay._announcing.discard(passing)
        self._added(definition)
        announcing = asyncio.gather(*self._relay._announcing, return_exceptions=True)
        announcing.add_done_callback(lambda _: passing.set_result(None))

    def _removed(self, definition: ActionDefinition) -> list[Awaitable[bool]]:
        async def on_its_loop() -> bool:
            return await self._removed(definition)[0]

        if asyncio._get_running_loop() is not self._store.loop:
            return [asyncio.wrap_future(asyncio.run_coroutine_threadsafe(on_its_loop(), self._store.loop))]
        if self._incarnation is None:
            return [asyncio.sleep(0, False)]
        return [self._change(self._incarnation, self._incarnation.remove(definition))]

    def _change(self, incarnation: Incarnation, change: Coroutine[Any, Any, None]) -> asyncio.Task[Any]:
        """Gives whether Redis took the change in time. The change itself outlasts an outage, and whoever waits."""
        task = incarnation.worker.in_background(change)

        async def in_time() -> bool:
            await asyncio.wait([task], timeout=seconds(self._relay.settings.unavailable_after, "unavailable_after"))
            return task.done() and not task.cancelled() and task.exception() is None

        return asyncio.create_task(in_time())
