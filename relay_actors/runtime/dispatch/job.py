"""`Job`: one claimed entry of a queue, while this worker runs it."""

import asyncio
from collections.abc import Callable

from msgspec import Struct

from ...store.queues import QueueEntry
from ...store.transport.shard import Shard
from ..capacity.allocation import Allocation
from ..capacity.limits import Limiter


class Job(Struct, eq=False):
    """A suspect of crashes has `end_isolation`, to be called once it has got somewhere, and so is no poison.

    An agent that has gone back to its queue to wait for its steps' permits leaves what it `needs`.
    """

    shard: Shard
    entry: QueueEntry
    allocation: Allocation
    _offer: Callable[[], int | None]
    end_isolation: Callable[[], None] | None = None
    task: asyncio.Task[None] | None = None
    needs: tuple[Limiter, ...] = ()
    begun: bool = False
    _interrupted: bool = False

    @property
    def interrupted(self) -> bool:
        """Also by a loop that is shutting down, whose cancellation is no failure of the work."""
        return self._interrupted or self.shard.closed

    def make_way(self) -> int | None:
        """Just before its last write, it frees its slot, so that the next claim goes in the same round trip.

        Gives the `offer` for that write, if the worker will take the queue's next entry with no claim at all.
        """
        if not self.end_isolation:  # A suspect is judged by who else has a slot.
            self.allocation.leave_slot_early()
        return self._offer()

    def interrupt(self) -> None:
        """A task that was cancelled before it began would not clean up, so that one looks at the flag."""
        self._interrupted = True
        if self.task and self.begun:
            self.task.cancel()
