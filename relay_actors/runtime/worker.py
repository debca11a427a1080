"""`Worker`: runs an `App` on a `Relay`."""

import asyncio
import inspect
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from typing import Any, Self

from ..client.relay import Relay
from ..model.app import App, Definition
from ..model.definitions import ActionDefinition
from ..model.durations import Duration, backoff, seconds
from ..model.errors import RelayError
from ..store.store import FOREVER
from .incarnation import Incarnation
from .site import Options

log = logging.getLogger("relay_actors")

# Threads start only as they are needed. Slots are the real bound, but a thread cannot be stopped at its timeout,
# and an agent may run many steps at once, so the pool must not be what others wait for.
_MOST_THREADS = 4096


class Worker:
    """An async context manager: ready on entry, drained on exit.

    `concurrency` is how many calls and agents this process runs at once. Its work is taken over `lease` after it dies.
    On exit, running work has `drain` to finish, and then goes back to the queue. A parked agent stays in memory for
    `linger`, or longer if its log is long. `deps` stands in for the app's lifespan. `force_replay` evicts and replays
    agents at every operation, to show in tests that their code survives it.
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
        self._options = Options(
            concurrency, seconds(lease, "lease"), seconds(drain, "drain"), seconds(linger, "linger"), force_replay
        )
        self._deps: dict[App, Any] = {}
        self._incarnation: Incarnation | None = None
        self._cleanup: AsyncExitStack | None = None

    @property
    def id(self) -> str | None:
        """Its consumer name in Redis while it runs. It changes if the lease is ever lost."""
        return self._incarnation.site.worker if self._incarnation else None

    async def __aenter__(self) -> Self:
        if self._cleanup:
            raise RuntimeError("this Worker is running already")
        async with AsyncExitStack() as cleanup:
            for app in self._app._family():
                if app._lifespan is not None and self._given_deps is None and app not in self._deps:
                    self._deps[app] = await cleanup.enter_async_context(_lifespan_of(app))
            cleanup.callback(self._deps.clear)
            self._threads = ThreadPoolExecutor(_MOST_THREADS, "relay-actors handler")
            cleanup.callback(self._threads.shutdown, wait=False, cancel_futures=True)
            self._app._observers.append(self)
            cleanup.callback(self._app._observers.remove, self)
            cleanup.push_async_callback(self._end)
            await self._begin(None)
            cleanup.push_async_callback(self._drain, asyncio.create_task(self._outlive_leases()))
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        cleanup, self._cleanup = self._cleanup, None
        if cleanup:
            await cleanup.aclose()

    async def _begin(self, patience: float | None) -> None:
        self._incarnation = Incarnation(self._relay, self._options, self._threads)
        definitions = [(each, self._deps_of(each)) for each in self._app._definitions.values()]
        await self._incarnation.start(definitions, patience)

    async def _drain(self, keeper: asyncio.Task[None]) -> None:
        keeper.cancel()
        await asyncio.wait([keeper])
        if self._incarnation and not self._incarnation.site.lost.is_set():
            with suppress(TimeoutError):
                async with asyncio.timeout(self._options.drain):
                    await self._incarnation.drain()

    async def _end(self) -> None:
        incarnation, self._incarnation = self._incarnation, None
        if incarnation:
            await incarnation.end()

    async def _outlive_leases(self) -> None:
        """A worker that was paused or cut off, or whose Redis came back empty, starts again under a new name."""
        loop, failures = asyncio.get_running_loop(), 0
        while self._incarnation:
            began = loop.time()
            await self._incarnation.site.lost.wait()
            running = ", ".join(self._incarnation.running()) or "nothing"
            log.warning("The worker %s lost its lease while running %s; it starts afresh", self.id, running)
            await self._end()
            failures = failures + 1 if loop.time() - began < self._options.lease else 0
            await asyncio.sleep(backoff(0.05, failures, longest=5.0))
            try:
                await self._relay._store.restore_namespace()
                await self._begin(FOREVER)
            except RelayError as error:
                log.error("The worker could not start afresh, and will try again: %s", error)
                self._incarnation = self._incarnation or Incarnation(self._relay, self._options, self._threads)
                self._incarnation.site.lost.set()

    def _deps_of(self, definition: Definition) -> Any:
        """Those of the innermost app that has both the definition and a lifespan."""
        if self._given_deps is not None:
            return self._given_deps
        owners = [app for app in self._deps if any(each is definition for each in app._definitions.values())]
        return self._deps[owners[-1]] if owners else None

    def _added(self, definition: Definition) -> None:
        def serve() -> None:
            if self._incarnation:
                task = self._incarnation.site.in_background(
                    self._incarnation.serve(definition, self._deps_of(definition), FOREVER)
                )
                # So that a call by bare name, made straight away on the same Relay, finds it announced.
                self._relay._announcing.add(task)
                task.add_done_callback(self._relay._announcing.discard)

        if self._incarnation:
            loop = self._incarnation.site.store.loop
            if asyncio._get_running_loop() is loop:
                serve()
            else:
                loop.call_soon_threadsafe(serve)

    async def _removed(self, definition: ActionDefinition) -> None:
        if self._relay._announcing:
            await asyncio.wait(self._relay._announcing)
        if self._incarnation:
            await self._incarnation.stop_serving(definition)


def _lifespan_of(app: App) -> Any:
    lifespan: Any = app._lifespan
    if hasattr(lifespan, "__aenter__") and not isinstance(lifespan, type):
        return lifespan
    try:
        inspect.signature(lifespan).bind()
    except TypeError:
        return lifespan(app)
    return lifespan()
