"""What the running work of one incarnation of a worker shares."""

import asyncio
import contextvars
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from msgspec import Struct

from ...client.relay import Relay
from ...client.scope import Scope
from ...model.events.entries import Fields
from ...model.results import Caller
from ...store import keys
from ...store.transport.shard import Shard
from ..capacity.allocation import Seat
from ..capacity.limits import Gates
from ..capacity.slots import Slots
from ..dispatch.crash_isolation import Trials
from .lease import LeaseLost

log = logging.getLogger("relay_actors")

_REMEMBERED_CANCELS = 1024


class Options(Struct, frozen=True):
    """`Worker`'s arguments, checked."""

    concurrency: int
    lease: float
    drain: float
    linger: float
    force_replay: bool


class Job(Struct):
    """One claimed entry of a queue. `acquit` says that it has got somewhere, so is no poison."""

    shard: Shard
    entry: str
    fields: Fields
    seat: Seat
    acquit: Callable[[], None] | None = None
    task: asyncio.Task[None] | None = None
    begun: bool = False
    _interrupted: bool = False

    @property
    def interrupted(self) -> bool:
        """Also by a loop that is shutting down, whose cancellation is no failure of the work."""
        return self._interrupted or self.shard.closed

    def interrupt(self) -> None:
        """A task that was cancelled before it began would not clean up, so that one looks at the flag."""
        self._interrupted = True
        if self.task and self.begun:
            self.task.cancel()


class Site:
    def __init__(
        self, worker: str, relay: Relay, options: Options, threads: ThreadPoolExecutor, cleanup: ExitStack
    ) -> None:
        self.worker, self.relay, self.options, self.threads = worker, relay, options, threads
        self.store, self.settings = relay._store, relay.settings
        self.clock = self.store.endpoint.clock
        self.slots = Slots(options.concurrency, self.clock)
        self.gates = Gates(self.store, worker, self.in_background, cleanup)
        self.trials = Trials(options.lease)
        self.draining = False
        self.lost = asyncio.Event()
        self.background: set[asyncio.Task[Any]] = set()
        self.calls: dict[str, Job] = {}
        self._cancelled: dict[str, bool] = {}
        self.mail_hearers: dict[str, list[Callable[[], None]]] = {}

    def relay_for(self, caller: Caller, chain: tuple[str, ...] = (), occasion: str | None = None) -> Relay:
        own = keys.ready(caller.kind) if caller.kind else keys.mailbox(caller.name)
        return self.relay._acting_as(Scope(caller, chain, self.slots.lender(own), occasion))

    def cancel_call(self, id: str) -> None:
        if id in self.calls:
            self.calls[id].interrupt()
        else:
            # The hint can overtake the claim, which comes on another connection.
            self._cancelled[id] = True
            if len(self._cancelled) > _REMEMBERED_CANCELS:
                del self._cancelled[next(iter(self._cancelled))]

    def was_cancelled(self, id: str) -> bool:
        return self._cancelled.pop(id, False)

    def in_background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run a task that ends with this incarnation. If it fails, the worker starts afresh."""
        task = self.store.loop.create_task(work, context=contextvars.Context())
        self.background.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self.background.discard(task)
        if not task.cancelled() and (error := task.exception()):
            if not isinstance(error, LeaseLost):
                log.error("A service of the worker %s failed", self.worker, exc_info=error)
            self.lost.set()
