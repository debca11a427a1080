"""`Testbed`: an app running in memory, with time that can be skipped and a worker that can be crashed."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import Context
from datetime import datetime, timedelta
from typing import Any, Literal, Self, TypeVar, get_args

from relay_actors import Action, ActorAction, App, Duration, Relay, Settings, State
from relay_actors.runtime.simulation import CommitPoint, Overlay, World, seconds
from relay_actors.testing.stand_ins import StandIn

T = TypeVar("T")

# A skip of a month should not take away what the test then wants to look at.
_AGES = timedelta(days=36_500)
_KEEP_ALL = Settings(call_retention=_AGES, feed_retention=_AGES, agent_retention=_AGES, listener_absence=_AGES)


class Testbed:
    """An async context manager: a private `memory://` server, a worker that runs `app`, and a client, `relay`.

    `deps` and `force_replay` are the worker's. Without `settings`, nothing expires. No method here waits for more
    than `patience` of real time. It has an `archive` only if it is given one, such as `sqlite:///` and a new file.

    With `settings=Settings()`, a skip expires calls, idempotency keys and logs as production would.

    The pytest fixture `relay_testbed` takes the same arguments. It works under pytest-asyncio, in either mode, and
    under anyio's plugin on the asyncio backend. Your own fixtures may call `relay_testbed`. A testbed closes as the
    test's function ends, before they are torn down. Until a test asks for the fixture, the plugin does not even import
    `relay_actors`; `-p no:relay_actors` turns it off.
    """

    __test__ = False  # pytest would collect it, for its name.

    def __init__(
        self,
        app: App,
        *stand_ins: StandIn[Any, Any],
        deps: Any = None,
        force_replay: bool = False,
        settings: Settings | None = None,
        patience: Duration = 60,
        archive: str = "none",
    ) -> None:
        for each in stand_ins:
            if not isinstance(each, StandIn):
                raise TypeError(f"after the app come stand-ins, such as StandIn(submit, returns=...), got {each!r}")
        self._app, self._stand_ins, self._archive = app, stand_ins, archive
        self._options = {"deps": deps, "force_replay": force_replay}
        self._settings, self._patience = settings or _KEEP_ALL, seconds(patience, "patience")
        self._opened: World | None = None
        self._cleanup = AsyncExitStack()
        self._overlay: Overlay | None = None
        self._restarting = asyncio.Lock()
        self._recovery: asyncio.Task[None] | None = None
        self._armed = False

    async def __aenter__(self) -> Self:
        if self._opened:
            raise RuntimeError("this Testbed is open already")
        async with AsyncExitStack() as cleanup:
            world = self._opened = World(self._settings, self._archive)
            cleanup.callback(setattr, self, "_opened", None)
            await cleanup.enter_async_context(world.relay)
            cleanup.push_async_callback(self._stop)
            await self._start()
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._cleanup.aclose()

    @property
    def relay(self) -> Relay:
        """The test's client. A crash does not touch it."""
        return self._world.relay

    @property
    def url(self) -> str:
        """Where code under test, in this process, can open a connection of its own."""
        return self._world.url

    # Time

    def now(self) -> datetime:
        """The time that the app sees: the real time, plus all that was skipped."""
        return self._world.clock.now()

    async def settle(self) -> None:
        """Wait until nothing more can happen unless time passes or the test acts. Listeners have caught up by then.

        `settle` waits for every running step and handler, threads and I/O included, unless it is waiting for
        `bed.sleep`, a call, an agent, or its own context. One that does so *and* real work at once counts as quiet.
        One that waits for anything else, such as `relay.once` or an `asyncio.Event`, counts as running. `add_listener`
        handlers are not waited for.
        """
        async with self._patiently("settle"):
            await self._quiet()

    async def skip(self, duration: Duration) -> None:
        """Put the clock forward. It stops at each timer on the way, and what that starts runs before it goes on.

        It moves:

        - `ctx.sleep`, and `asyncio.sleep` and `asyncio.timeout` in an agent's function;
        - the timeouts of an agent's `ask`, `receive`, `call` and waits, deadlines and `delay=`;
        - pauses before retries, the `timeout=` of actions, steps and listeners, and rates;
        - `ctx.now()` and events' `at`.

        It does not move leases, the `timeout` of a `Relay`'s own waits, `time.time()`, or `asyncio.sleep` in a step or
        a handler, which it waits for. Between skips the clock runs at its real pace, so leave a margin when you check
        that something has *not* happened yet.
        """
        left = seconds(duration, "a skip")
        async with self._patiently("skip"):
            await self._quiet()
            while (skipped := await self._skip_to_timer(left)) is not None:
                left -= skipped
            self._world.advance(left)
            await self._quiet()

    async def skip_until(self, awaitable: Awaitable[T], *, within: Duration = timedelta(days=365)) -> T:
        """Skip from timer to timer until `awaitable` ends, and give its value. Raises `TimeoutError` if it will not."""
        left = limit = seconds(within, "within")
        waited = asyncio.ensure_future(awaitable)
        try:
            async with self._patiently("skip_until"):
                await self._quiet()
                while not waited.done() and (skipped := await self._skip_to_timer(left)) is not None:
                    left -= skipped
            if not waited.done():
                raise TimeoutError(
                    f"skip_until: all is quiet, and no timer is left within {timedelta(seconds=limit)}. "
                    + await self._agents_waiting()
                )
            return waited.result()
        finally:
            if waited is not awaitable:
                waited.cancel()

    async def sleep(self, duration: Duration) -> None:
        """For a stand-in or a fake dependency that is to take a while: a sleep that a skip shortens."""
        await self._world.clock.sleep(seconds(duration, "a sleep"))

    # The worker

    async def crash(self) -> None:
        """Kill the worker, with no drain and nothing more recorded, and start another, which takes its work over.

        Python still runs the dead worker's `finally` blocks, but nothing that they do is recorded. Each new worker
        opens the lifespan again. Module globals, and a thread that a plain `def` runs in, outlive a crash.
        """
        async with self._restarting:
            await self._world.crash()
            await self._stop_worker()
            await self._start()

    @asynccontextmanager
    async def crashing(
        self,
        *,
        before_commit: str | Action[Any, Any] | None = None,
        after_commit: str | Action[Any, Any] | None = None,
    ) -> AsyncIterator[None]:
        """Within the block, `crash` once: when a step, by its name, or an action has run and is about to be recorded,
        or just has been. Leaving the block settles, and raises `AssertionError` if that point never came.
        """
        point = _commit_point(before_commit, after_commit)
        if self._armed:
            raise RuntimeError("one crashing(...) at a time: put the next one after this block")
        sprung = False

        def recover() -> None:
            nonlocal sprung
            sprung, self._recovery = True, loop.create_task(self.crash(), context=Context())

        loop, self._armed = asyncio.get_running_loop(), True
        self._world.trap(point, recover)
        try:
            yield
            await self.settle()
        finally:
            self._armed = False
            self._world.untrap()
        if not sprung:
            raise AssertionError(f"there was no crash: the {point.family} {point.name!r} did not finish in this block")

    async def deploy(self, app: App) -> None:
        """Settle, stop the worker, and start one that runs `app`, with the same stand-ins. Agents replay on it."""
        await self.settle()
        async with self._restarting:
            await self._stop_worker()
            self._app = app
            await self._start()

    @property
    def _world(self) -> World:
        if self._opened is None:
            raise RuntimeError("this Testbed is not open: use it inside `async with Testbed(app) as bed`")
        return self._opened

    async def _start(self) -> None:
        self._overlay = Overlay(self._app, [each._substitute for each in self._stand_ins])
        await self._world.start(self._overlay, **self._options)

    async def _stop_worker(self) -> None:
        overlay, self._overlay = self._overlay, None
        if overlay:
            overlay.detach()
        await self._world.stop()

    async def _stop(self) -> None:
        try:
            await self._recovered()
        finally:
            await self._stop_worker()

    async def _recovered(self) -> None:
        recovery, self._recovery = self._recovery, None
        if recovery:
            await recovery

    async def _quiet(self) -> None:
        while True:
            await self._recovered()
            await self._world.quiet()
            if self._recovery:
                continue
            # Real time passes too, and a worker may not have seen yet what that has made due.
            if (wait := self._world.next_timer()) is None or wait > 0:
                return
            self._world.advance(0)

    async def _skip_to_timer(self, most: float) -> float | None:
        """How far it went, or None if no timer is that near."""
        wait = self._world.next_timer()
        if wait is None or wait > most:
            return None
        self._world.advance(wait := max(wait, 0))
        await self._quiet()
        return wait

    @asynccontextmanager
    async def _patiently(self, method: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._patience) as limit:
                yield
        except TimeoutError:
            if not limit.expired():
                raise
            if running := ", ".join(self._world.clock.working()):
                why = f"Still running: {running}. Code that is to be slow or to hang should await the Testbed's sleep."
            else:
                why = "Work keeps coming: look for a loop with no end, or skip over fewer timers."
            raise TimeoutError(f"{method} did not end within {self._patience:g} s of real time. {why}") from None

    async def _agents_waiting(self) -> str:
        lines = [
            f"{agent.name} is {state}" + "".join(f", on the {wait.type} {wait.subject!r}" for wait in agent.waiting_on)
            for state in get_args(State)
            if state != "exited"
            for agent in await self.relay.agents(status=state, limit=10)
        ]
        return "; ".join(lines) + "." if lines else "No agent is alive."


def _commit_point(before: object, after: object) -> CommitPoint:
    if (before is None) == (after is None):
        raise TypeError("crashing needs exactly one of before_commit= and after_commit=")
    subject = after if before is None else before
    if not isinstance(subject, str | Action):
        raise TypeError(f"a crash point is a step's name or an Action, got {subject!r}")
    if isinstance(subject, ActorAction) and subject.is_keyed:
        raise TypeError(f"a crash point is the first turn of {subject.name} on any key: leave out .key()")
    when: Literal["before", "after"] = "after" if before is None else "before"
    return CommitPoint(when, "step", subject) if isinstance(subject, str) else CommitPoint(when, "action", subject.name)
