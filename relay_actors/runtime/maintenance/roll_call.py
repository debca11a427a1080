"""Noticing that a worker was killed, long before its lease runs out.

Each worker holds a subscription of its own, which Redis drops the moment that its process ends: see worker/lease.py.
One that is slow, paused or cut off in silence keeps it, and so keeps its whole lease.
"""

import asyncio
import logging
from contextlib import suppress

from ...store.commands.workers import RollCall
from ...store.store import FOREVER
from ..worker.state import WorkerState
from .reaper import reap

log = logging.getLogger("relay_actors")

# A living worker whose connection was reset has this long to be back.
_GRACE = 1.2
_EVERY, _WHILE_ABSENT = 0.5, 0.1


class RollCaller:
    """An absence counts only if this worker has seen that peer, over the connection that it still has.

    So after a restart or a failover of Redis, when everyone is absent, only leases count.
    """

    def __init__(self, worker: WorkerState) -> None:
        self._worker, self._shard, self._clock = worker, worker.store.shards[0], worker.store.loop.time
        self._changed = asyncio.Event()
        self._absent_since: dict[str, float | None] = {}
        self._connections = self._shard.connections_made

    async def run(self) -> None:
        with self._worker.store.signals.hearing("workers", self._hear):
            await self._call(RollCall(worker=self._worker.id, joining=True))
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._pause()):
                        await self._changed.wait()
                peers = None if self._changed.is_set() else list(self._absent_since)
                self._changed.clear()
                await self._call(RollCall(worker=self._worker.id, peers=peers))

    def _hear(self, _: str | None) -> None:
        self._changed.set()

    def _pause(self) -> float | None:
        return _WHILE_ABSENT if any(self._absent_since.values()) else _EVERY if self._absent_since else None

    async def _call(self, roll: RollCall) -> None:
        asked = self._clock()
        present = await self._shard.submit(roll, FOREVER)
        known, now = self._absent_since, self._clock()
        if self._connections != self._shard.connections_made:
            self._connections, known = self._shard.connections_made, {}
            asyncio.get_running_loop().call_later(_GRACE, self._changed.set)
        self._absent_since = {}
        for peer, is_present in present.items():
            if is_present:
                self._absent_since[peer] = None
            elif peer in known and asked - (known[peer] or now) < _GRACE:
                # Redis may have been stalled, and then the peer could not have come back.
                self._absent_since[peer] = now if now - asked > _EVERY else known[peer] or now
            elif peer in known:
                self._worker.in_background(self._take_over(peer))

    async def _take_over(self, peer: str) -> None:
        counts = await asyncio.gather(*(reap(shard, peer, gone=True) for shard in self._worker.store.shards))
        if count := sum(filter(None, counts)):
            log.warning("The worker %s has lost its connection; put back %d of its jobs", peer, count)
