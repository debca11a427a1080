"""How much this process runs at once."""

import asyncio
import itertools
from collections import deque
from typing import Literal, get_args

Use = Literal["backlog", "front", "resuming"]
"""What a slot is for: any entry of a queue; nested or returned work, when none is free; or a job that has begun."""

# Seconds for which a worker is stalled before it takes one job too many; twice that for the second, and so on.
_STALLED = 1.0


class Slots:
    """`Worker(concurrency=)`, first come first served.

    A job that waits for other work lends its slot, or a worker full of callers would wait for ever on what they call.
    The backlog cannot borrow, or it would all be emptied into this process. But a job may wait for something `foreign`,
    such as an event, that only the backlog can bring about. If all wait, and some in that way, it gets a trickle.

    `jobs` counts those that have a slot, and listeners that have an event in hand.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._held = self._lent = self._foreign = self._spare = self.jobs = 0
        self._backlog_is_held = False
        self._waiting: dict[Use, deque[tuple[int, asyncio.Future[None]]]] = {use: deque() for use in get_args(Use)}
        self._tickets = itertools.count()
        self._trickle: asyncio.TimerHandle | None = None

    def room(self, use: Use) -> int:
        free = 0 if self._backlog_is_held else max(self._count - self._held, self._spare)
        if use == "backlog":
            return free
        return 0 if free and use == "front" else max(0, self._count - self._held + self._lent)

    async def wait_for_room(self, use: Use) -> None:
        """Returns with room for at least one, which the caller takes or passes on with `offer`."""
        in_turn = not (self._waiting["backlog"] or self._waiting["resuming"])
        while not (in_turn and self.room(use)):
            turn = asyncio.get_running_loop().create_future()
            self._waiting[use].append((next(self._tickets), turn))
            self.offer()
            try:
                await turn
            except asyncio.CancelledError:
                self.offer()
                raise
            in_turn = True

    def take(self, wanted: int, use: Use) -> int:
        """As many slots as there is room for, up to `wanted`."""
        count = min(wanted, self.room(use))
        self._held += count
        if use == "backlog":
            self._spare = 0
        self.offer()
        return count

    def give(self, count: int) -> None:
        self._held -= count
        self.offer()

    def lend(self, change: int, foreign: int) -> None:
        """Count more or fewer slots as lent, and as lent by a job that waits for something foreign."""
        self._lent, self._foreign, self._spare = self._lent + change, self._foreign + foreign, 0
        if self._trickle:
            self._trickle.cancel()
            self._trickle = None
        self.offer()

    def hold_backlog(self, held: bool) -> None:
        self._backlog_is_held = held
        self.offer()

    def offer(self) -> None:
        """Wake the first waiter that there is room for."""
        if not (self._lent or self._backlog_is_held or self._waiting["backlog"] or self._waiting["resuming"]):
            return
        for waiting in self._waiting.values():
            while waiting and waiting[0][1].done():
                waiting.popleft()
        if lines := [waiting for use, waiting in self._waiting.items() if waiting and self.room(use)]:
            min(lines, key=lambda waiting: waiting[0][0]).popleft()[1].set_result(None)
        elif self._foreign and self._lent == self._held and self._waiting["backlog"] and not self._trickle:
            pause = _STALLED * max(1, self._held - self._count + 1)
            self._trickle = asyncio.get_running_loop().call_later(pause, self._spare_one)

    def _spare_one(self) -> None:
        self._trickle = None
        if self._lent == self._held and not self._spare:
            self._spare = 1
            self.offer()
