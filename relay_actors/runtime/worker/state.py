"""What the running work of one incarnation of a worker shares."""

import asyncio
import contextvars
import logging
from collections import OrderedDict
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from msgspec import Struct

from ...client.relay import Relay
from ...client.scope import Scope
from ...model.errors import Unavailable
from ...model.marks import Marks
from ...model.results import Caller
from ...store.commands.base import LeaseLost
from ...store.transport.shard import Shard
from ..capacity.limiters import Limiters
from ..capacity.reservations import Reservations
from ..capacity.slots import Slots
from ..capacity.waits import Waits
from ..dispatch.crash_isolation import CrashIsolation
from ..dispatch.job import Job
from .lease import Lease

log = logging.getLogger("relay_actors")

_CANCELS_REMEMBERED_FOR = 600.0


class WorkerOptions(Struct, frozen=True):
    """`Worker`'s arguments, checked."""

    concurrency: int
    lease: float
    drain: float
    linger: float
    force_replay: bool


class WorkerState:
    """`id` is its name in Redis. `lost` is set when it must start afresh. `calls` are the running ones, by id."""

    def __init__(
        self, id: str, relay: Relay, options: WorkerOptions, threads: ThreadPoolExecutor, cleanup: ExitStack
    ) -> None:
        self.id, self.relay, self.options, self.threads = id, relay, options, threads
        self.store, self.settings = relay._store, relay.settings
        self.clock = self.store.endpoint.clock
        self.slots, self.waits = Slots(options.concurrency), Waits(self.store)
        self.limiters = Limiters(self.store, id, self.in_background, cleanup)
        self.reservations = Reservations(self.store, id)
        self.isolation = CrashIsolation(self.slots, options.lease)
        self.draining = False
        self.lost = asyncio.Event()
        self.lease = Lease(self.store, id, options.lease, self.lost.set)
        self.background: set[asyncio.Task[Any]] = set()
        self.calls: dict[str, Job] = {}
        self.cancelled: OrderedDict[str, float] = OrderedDict()  # When calls that had not begun here were cancelled.
        self.mail_hearers: dict[str, list[Callable[..., None]]] = {}

    def relay_for(
        self, caller: Caller, chain: tuple[str, ...] = (), occasion: str | None = None, *, marks: Marks
    ) -> Relay:
        return self.relay._acting_as(Scope(caller, chain, occasion, marks=marks))

    def must_check(self, shard: Shard) -> bool:
        """Whether `check_before_start` has anything to do, which it seldom has."""
        return bool(self.isolation.running) or self.lease.may_have_run_out(shard)

    async def check_before_start(self, shard: Shard) -> None:
        """Before any attempt at users' code. Another worker may have its work by now: then this raises `LeaseLost`."""
        while self.lease.may_have_run_out(shard):
            await self.lease.confirm(shard)
        if noting := self.isolation.review():
            await asyncio.wait([noting])

    def cancel_call(self, id: str, actor: str) -> None:
        if id in self.calls:
            self.calls[id].interrupt()
        elif actor:
            for hearer in self.mail_hearers.get(actor, ()):
                hearer(id)
        else:
            # The hint can overtake the claim, which comes on another connection.
            now = self.cancelled[id] = self.store.loop.time()
            while next(iter(self.cancelled.values())) < now - _CANCELS_REMEMBERED_FOR:
                self.cancelled.popitem(last=False)

    def in_background(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run a task that ends with this incarnation. If it fails, the worker starts afresh."""
        task = self.store.loop.create_task(work, context=contextvars.Context())
        self.background.add(task)
        task.add_done_callback(self._ended)
        return task

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self.background.discard(task)
        if not task.cancelled() and (error := task.exception()):
            if isinstance(error, Unavailable):  # Its shards have changed, or Redis has refused it something.
                log.warning("The worker %s cannot go on as it is: %s", self.id, error)
            elif not isinstance(error, LeaseLost):
                log.error("A service of the worker %s failed", self.id, exc_info=error)
            self.lost.set()
