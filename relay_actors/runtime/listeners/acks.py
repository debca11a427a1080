"""A durable listener's acknowledgements."""

import asyncio

from ...model.failures import Outcome
from ...store.commands.feed import AckEvents
from ...store.store import FOREVER
from ...store.transport.shard import Shard
from ..worker.state import WorkerState

# The most handlers' time that goes unacknowledged, and so the most that a crash repeats beside the event in hand.
_GATHERING = 0.005


class Acks:
    """They are held while handlers end without waiting for anything, so that a quick one shares its round trips."""

    def __init__(self, worker: WorkerState, group: str) -> None:
        self._worker, self._group = worker, group
        self._unsent: dict[Shard, AckEvents] = {}
        self._sent: dict[asyncio.Future[None], Shard] = {}
        self._sent_at = 0.0

    def add(self, shard: Shard, position: str, failure: Outcome | None) -> None:
        if shard not in self._unsent:
            self._unsent[shard] = AckEvents(group=self._group, worker=self._worker.id)
        self._unsent[shard].positions.append(position)
        if failure:
            self._unsent[shard].failures[position] = failure
        if self._worker.store.loop.time() - self._sent_at > _GATHERING:
            self.send()

    def send_if_it_waits(self, handler: asyncio.Task[None]) -> None:
        """`handler` has just been made, so its first step comes before this look at it."""
        self._worker.store.loop.call_soon(lambda: None if handler.done() else self.send())

    def send(self) -> None:
        unsent, self._unsent, self._sent_at = self._unsent, {}, self._worker.store.loop.time()
        self._sent |= {shard.submit(acks, FOREVER): shard for shard, acks in unsent.items() if not shard.closed}

    async def flush(self, shard: Shard | None = None) -> None:
        """Wait for those of one shard, or of all. Raises `LeaseLost`."""
        self.send()
        sent = [acknowledgement for acknowledgement, to in self._sent.items() if shard in (None, to)]
        if sent:
            # `wait` cancels nothing: an acknowledgement that was dropped unsent would have its event handled again.
            await asyncio.wait(sent)
        for acknowledgement in sent:
            self._sent.pop(acknowledgement, None)
            acknowledgement.result()
