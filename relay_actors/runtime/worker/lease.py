"""A worker's lease, renewed from a thread so that neither a long job nor a blocked loop loses it.

A lease belongs to one incarnation of a worker, in each shard. When it has run out, any other worker may revoke it
and put its work back in the queues: see maintenance/reaper.py. Every write checks the lease, so from then on the old
owner records nothing, and when it learns of this it cancels its handlers and starts again under a new name.
"""

import asyncio
import concurrent.futures
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ...model.errors import RelayError
from ...store.commands.base import LeaseLost
from ...store.commands.workers import Renew
from ...store.store import FOREVER, Store
from ...store.transport.naming import connection_name
from ...store.transport.shard import Shard
from ...store.transport.signals import Signals

log = logging.getLogger("relay_actors")

# A loop that is stuck for this long will not finish its work; better that another worker does.
STUCK = 300.0
_RECONNECT = 0.1


class Lease:
    """`on_lost` is called on the worker's loop, once a shard has refused a renewal or the loop is stuck."""

    def __init__(self, store: Store, worker: str, seconds: float, on_lost: Callable[[], None]) -> None:
        self.seconds = seconds
        self._store, self._worker, self._on_lost = store, worker, on_lost
        self._renewed = [0.0] * len(store.shards)
        self._steady_since = [0.0] * len(store.shards)
        self._sure_until = [0.0] * len(store.shards)
        self._present: concurrent.futures.Future[None] = concurrent.futures.Future()
        self._pinged: float | None = None
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="relay-actors lease", daemon=True)

    async def take(self, timeout: float | None) -> None:
        self._sure_until = [time.monotonic() + self.seconds] * len(self._sure_until)
        await self._store.everywhere(self._renewal(first=True), timeout)
        self._renewed = [time.monotonic()] * len(self._renewed)
        self._steady_since = self._renewed.copy()
        self._loop = asyncio.new_event_loop()
        self._thread.start()

    async def until_present(self) -> None:
        """Wait until other workers can see that this one is alive, or it has had its first try at that."""
        await asyncio.shield(asyncio.wrap_future(self._present))

    def may_have_run_out(self, shard: Shard) -> bool:
        return time.monotonic() > self._sure_until[shard.index]

    async def confirm(self, shard: Shard) -> None:
        """Renew it now, however long that takes. Raises `LeaseLost`."""
        asked = time.monotonic()
        await shard.submit(self._renewal(), FOREVER)
        self._sure_until[shard.index] = max(self._sure_until[shard.index], asked + self.seconds)

    async def stop(self) -> None:
        if self._thread.is_alive():
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(self._stopping.set)
            await asyncio.to_thread(self._thread.join)

    def until_it_may_reap(self, shard: int) -> float:
        """Others' leases mean something only after a whole lease in which they could be renewed, as ours shows.

        Otherwise a Redis that restarts or stalls would make every worker look dead.
        """
        now = time.monotonic()
        if now - self._renewed[shard] > self.seconds / 2:
            return self.seconds / 4
        return max(0.0, self._steady_since[shard] + self.seconds - now)

    def _renewal(self, first: bool = False) -> Renew:
        return Renew(worker=self._worker, lease=round(self.seconds * 1000), first=first)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._keep())

    async def _keep(self) -> None:
        # A connection that has gone silent must be replaced while there is still time to renew.
        settings = replace(
            self._store.settings, reply_timeout=self.seconds / 3, wait_for_replicas=0, wait_for_fsync=False
        )
        own = Store(self._store.endpoint, self._store.name, settings, self._store.client, "lease")
        own.add_shards(len(self._store.shards))
        jobs = self._watch_loop(), self._show_presence(own), *map(self._renew, own.shards), self._stopping.wait()
        _, tasks = await asyncio.wait(map(asyncio.create_task, jobs), return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await own.close()
        if not self._stopping.is_set():
            with suppress(RuntimeError):
                self._store.loop.call_soon_threadsafe(self._on_lost)

    async def _show_presence(self, own: Store) -> None:
        """Hold the subscription that maintenance/roll_call.py looks for, on the node where it looks."""
        name = connection_name(own.name, own.client, "presence")
        signals = Signals(own.endpoint, own.name, self.seconds, own.health, name, own.shards[0].slot, _RECONNECT)
        try:
            with signals.hearing(f"alive:{self._worker}", self._note_present):
                await asyncio.Event().wait()
        finally:
            self._note_present(None)
            await signals.close()

    def _note_present(self, _: str | None) -> None:
        if not self._present.done():
            self._present.set_result(None)

    async def _renew(self, shard: Shard) -> None:
        connections = 1
        while True:
            await asyncio.sleep(self.seconds / 4)
            try:
                await self.confirm(shard)
            except LeaseLost:
                return
            except RelayError as error:
                log.warning("The worker %s could not renew its lease: %s", self._worker, error)
                continue
            now = time.monotonic()
            if shard.connections_made != connections or now - self._renewed[shard.index] > self.seconds / 2:
                self._steady_since[shard.index] = now
            self._renewed[shard.index], connections = now, shard.connections_made

    async def _watch_loop(self) -> None:
        warned, task = False, None
        while not self._store.loop.is_closed():
            await asyncio.sleep(min(self.seconds / 4, 1.0))
            # A loop that is only busy is late too, but is not found in one task twice running.
            pinged, earlier, task = self._pinged, task, asyncio.current_task(self._store.loop)
            if pinged is None:
                self._pinged, warned = time.monotonic(), False
                self._store.loop.call_soon_threadsafe(setattr, self, "_pinged", None)
            elif (blocked := time.monotonic() - pinged) > STUCK:
                log.error(
                    "The worker %s gives up its lease: %s has blocked it for %d s",
                    self._worker,
                    self._blocker(),
                    blocked,
                )
                return
            elif blocked > min(self.seconds / 4, 2.0) and task is earlier and not warned:
                warned = True
                log.warning(
                    "%s is blocking the event loop, and nothing else on the worker %s can run. "
                    "Await instead, or make it a plain `def`, which runs in a thread.",
                    self._blocker(),
                    self._worker,
                )

    def _blocker(self) -> str:
        """Only its task is named: reading another thread's frames can crash CPython 3.11, and without a word."""
        task = asyncio.current_task(self._store.loop)
        return task.get_name() if task else "a callback"
