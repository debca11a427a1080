"""A server, its clock and one worker at a time, and what a test can do to them."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any, Literal, NamedTuple

from ...client.relay import Relay
from ...model.app.app import App
from ...model.events.entries import Fields
from ...model.instruments import current_work
from ...model.settings import Settings
from ..agents.replay.operation import Step
from ..maintenance.reaper import reap
from ..worker.worker import Worker
from .clock import SkippingClock

# The server answers on the spot, so an engine with work in hand sends its next command within a few turns of the loop.
_QUIET_TURNS = 100
_LOOK_AGAIN = 0.002
# No test should lose its lease to a loaded machine or to a breakpoint. A crash ends it by hand.
_LEASE = 24 * 3600


class CommitPoint(NamedTuple):
    """Just before, or just after, the outcome of a step or of an action's call is recorded."""

    when: Literal["before", "after"]
    family: Literal["step", "action"]
    name: str


class World:
    """`relay` is the test's client, for the caller to open. The worker has another, on a wire that a crash cuts."""

    def __init__(self, settings: Settings, archive: str) -> None:
        # fakeredis is slow to import, and a scripted model has no use for it.
        from ...store.simulated import SimulatedServer, Wire

        self.clock = SkippingClock(self._returned)
        self._server = SimulatedServer(self.clock, self._appended)
        self._new_wire: Callable[[], Wire] = partial(Wire, self._server)
        self._wire = self._new_wire()
        self.url = self._wire.label
        self.relay, self._archive = Relay(self.url, settings=settings, archive=archive), archive
        self._worker_wire = self._new_wire()
        self._worker: Worker | None = None
        self._host: asyncio.Task[None] | None = None
        self._stopping = asyncio.Event()
        self._trap: tuple[CommitPoint, Callable[[], object]] | None = None

    # The worker

    async def start(self, app: App, **options: Any) -> None:
        wire = self._worker_wire = self._new_wire()
        ready = asyncio.get_running_loop().create_future()

        # A task of its own, since a lifespan may have to be left by the task that entered it.
        async def host() -> None:
            async with (
                Relay(
                    wire.label, namespace=self.relay.namespace, settings=self.relay.settings, archive=self._archive
                ) as relay,
                Worker(app, relay, lease=_LEASE, drain=0, **options) as self._worker,
            ):
                ready.set_result(None)
                await self._stopping.wait()

        self._stopping.clear()
        self._host = asyncio.create_task(host())
        await asyncio.wait([ready, self._host], return_when=asyncio.FIRST_COMPLETED)
        if not ready.done():
            await self.stop()  # Raises what kept it from starting.

    async def stop(self) -> None:
        host, self._host, self._worker = self._host, None, None
        self._stopping.set()
        if host:
            await host

    async def crash(self) -> None:
        """End the worker unheard, and do what another would once the lease had run out."""
        self._worker_wire.cut = True
        if not self._worker or not (incarnation := self._worker._incarnation):
            return
        self._worker._incarnation, dead = None, incarnation.worker.id
        await incarnation.end(goodbye=False)
        await self.stop()
        self._server.expire_lease(self.relay.namespace, dead)
        await asyncio.gather(*(reap(shard, dead) for shard in self.relay._store.shards))

    def trap(self, point: CommitPoint, on_sprung: Callable[[], object]) -> None:
        """Cut the worker off when it first comes to `point`. `on_sprung` must then have it `crash`."""
        self._trap = point, on_sprung

    def untrap(self) -> None:
        self._trap = None

    def _reach(self, point: CommitPoint) -> None:
        if self._trap and self._trap[0] == point:
            (_, on_sprung), self._trap = self._trap, None
            self._worker_wire.cut = True
            on_sprung()

    def _returned(self, task: asyncio.Task[Any], what: str, step: Step | None) -> None:
        if step:
            self._reach(CommitPoint("before", "step", step.name))
        elif self._trap and what == "the handler" and (work := current_work()) and work.type == "action":
            self._reach(CommitPoint("before", "action", work.name))

    def _appended(self, wire: object, fields: Fields) -> None:
        family, _, phase = fields.get("type", "").partition(".")
        if wire is self._worker_wire and phase in ("completed", "failed"):
            if family == "step":
                self._reach(CommitPoint("after", "step", fields["name"]))
            elif family == "action":
                self._reach(CommitPoint("after", "action", fields["action"]))

    # Time

    def next_timer(self) -> float | None:
        """Seconds until the soonest, in the server or in a worker. It may be overdue."""
        times = self._server.timers(self.relay.namespace)
        if (alarm := self.clock.next_alarm()) is not None:
            times.append(alarm)
        return min(times) - self.clock.time() if times else None

    def advance(self, seconds: float) -> None:
        """Put the clock forward, and every lease with it, and tell the workers of timers that are due."""
        with self._server.lock:
            self.clock.advance(seconds)
            self._server.follow_clock(self.relay.namespace, seconds)

    async def quiet(self) -> None:
        """Wait until the engine has nothing in hand, and users' code runs only to wait."""
        turns, commands = 0, self._server.commands
        while turns < _QUIET_TURNS:
            working = self.clock.working()
            await asyncio.sleep(_LOOK_AGAIN if working else 0)
            turns = 0 if working or commands != self._server.commands else turns + 1
            commands = self._server.commands
