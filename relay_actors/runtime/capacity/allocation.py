"""`Allocation`: the slot and the permits that one job holds, and what it waits for meanwhile."""

import asyncio

from msgspec import Struct

from ...store.queues import Queue
from .limits import Limiter, take_all
from .slots import Slots


class Allocation(Struct, eq=False):
    """It is made holding both. A parked agent leaves it, and takes it again to go on.

    An agent that waited in its queue for a step's permits has them as `_credit`, until that step takes them over.
    """

    _slots: Slots
    _queue: Queue
    limiters: tuple[Limiter, ...]
    _credit: tuple[Limiter, ...] = ()
    _has_slot: bool = True
    _has_permits: bool = True
    _left_early: bool = False
    _waits: int = 0
    _foreign_waits: int = 0
    _retaking: asyncio.Lock | None = None

    def __post_init__(self) -> None:
        self._slots.jobs += 1

    @property
    def held(self) -> bool:
        return self._has_slot and self._has_permits

    @property
    def permits(self) -> tuple[Limiter, ...]:
        return self.limiters if self._has_permits else ()

    def count_wait(self, change: int, foreign: bool) -> None:
        """It has one slot to lend, however many things it waits for."""
        lent, lent_for_foreign = self._waits > 0, self._foreign_waits > 0
        self._waits, self._foreign_waits = self._waits + change, self._foreign_waits + change * foreign
        if self._has_slot:
            self._slots.lend(self._queue, (self._waits > 0) - lent, (self._foreign_waits > 0) - lent_for_foreign)

    def leave_slot(self) -> None:
        if self._has_slot:
            self._count_slot(-1)
            self._slots.give(1)

    def leave_slot_early(self) -> None:
        """Only so many may, or claims could outrun the writes of outcomes, and fill this process with those."""
        if self._slots.early_leaves and not self._left_early:
            self._slots.early_leaves -= 1
            self._left_early = True
            self.leave_slot()

    def use_credit(self, limiters: tuple[Limiter, ...]) -> bool:
        if fits := limiters == self._credit:
            self._credit = ()
        return fits

    def leave(self) -> None:
        if self._has_slot:
            self.leave_slot()
        self._slots.early_leaves += self._left_early
        for limiter in self._credit + self.limiters if self._has_permits else self._credit:
            limiter.give(1)
        self._credit, self._has_permits, self._left_early = (), False, False

    async def retake(self) -> None:
        if self.held:
            return
        self._retaking = self._retaking or asyncio.Lock()
        async with self._retaking:
            if not self._has_permits:
                await take_all(self.limiters, 1, starting=False)
                self._has_permits = True
            if not self._has_slot:
                await self._slots.wait_for_room("resuming", self._queue)
                self._count_slot(self._slots.take(1, "resuming", self._queue))

    def _count_slot(self, change: int) -> None:
        self._has_slot = change > 0
        self._slots.jobs += change
        if self._waits:
            self._slots.lend(self._queue, change, change * (self._foreign_waits > 0))
