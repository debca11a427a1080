"""`Allocation`: the slot and the permits that one job holds."""

import asyncio

from msgspec import Struct

from ...store.queues import Queue
from .limits import Limiter, take_all
from .slots import Slots


class Allocation(Struct):
    """It is made holding both. A parked agent leaves it, and takes it again to go on."""

    _slots: Slots
    _limiters: tuple[Limiter, ...]
    _queue: Queue
    _borrowed: bool
    _has_slot: bool = True
    _has_permits: bool = True
    _retaking: asyncio.Lock | None = None

    @property
    def held(self) -> bool:
        return self._has_slot and self._has_permits

    def leave_slot(self) -> None:
        if self._has_slot:
            self._has_slot = False
            self._slots.give(self._borrowed)

    def leave(self) -> None:
        self.leave_slot()
        if self._has_permits:
            self._has_permits = False
            for limiter in self._limiters:
                limiter.give(1)

    async def retake(self) -> None:
        if self.held:
            return
        self._retaking = self._retaking or asyncio.Lock()
        async with self._retaking:
            if not self._has_permits:
                await take_all(self._limiters, 1, starting=False)
                self._has_permits = True
            if not self._has_slot:
                await self._slots.wait_for_room(self._queue)
                (self._borrowed,), self._has_slot = self._slots.take(1, self._queue), True
