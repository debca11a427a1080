"""How much this process runs at once."""

import asyncio
import itertools
from collections import Counter, deque
from typing import Literal, NamedTuple, get_args

from ...store.queues import Queue

Use = Literal["backlog", "front", "resuming"]
"""What a slot is for: any entry of a queue; nested or returned work, when none is free; or a job that has begun."""

# Seconds for which a worker is stalled before it takes one job too many; twice that for the second, and so on.
_STALLED = 1.0


class _Waiter(NamedTuple):
    ticket: int
    use: Use
    queue: Queue
    turn: asyncio.Future[None]


class Slots:
    """`Worker(concurrency=)`, first come first served.

    A job that waits for other work lends its slot, or a worker full of callers would wait for ever on what they call.
    A backlog cannot borrow, or it would all be emptied into this process.

    But a job may wait for something `foreign`, such as an event, that only a backlog can bring about. Its slot may go
    to a queue that has no job waiting; and if every job here waits, the other queues get a trickle.

    `jobs` counts those that have a slot, and listeners that have an event in hand. `early_leaves` is how many more may
    give up their slots before their outcomes are recorded.
    """

    def __init__(self, count: int) -> None:
        self._count = self.early_leaves = count
        self._held = self._lent = self._foreign = self._spare = self._in_line = self.jobs = 0
        self._lenders: Counter[Queue] = Counter()
        self._backlog_is_held = False
        self._waiting: dict[Use, deque[_Waiter]] = {use: deque() for use in get_args(Use)}
        self._tickets = itertools.count()
        self._trickle: asyncio.TimerHandle | None = None

    @property
    def is_full(self) -> bool:
        """With jobs, and not only for the moment, with claims that are under way."""
        return self.jobs >= self._count

    def room(self, use: Use, queue: Queue) -> int:
        free = self._count - self._held
        if use == "resuming" or (use == "front" and (free <= 0 or self._backlog_is_held)):
            return max(0, free + self._lent)
        if use == "front" or self._backlog_is_held:
            return 0
        return max(free + self._foreign if self._foreign and not self._lenders[queue] else free, self._spare)

    async def wait_for_room(self, use: Use, queue: Queue) -> None:
        """Returns with room for at least one, which the caller takes or passes on with `offer`."""
        in_turn, counts = not self._in_line, use != "front"
        while not (in_turn and self.room(use, queue)):
            turn = asyncio.get_running_loop().create_future()
            self._waiting[use].append(_Waiter(next(self._tickets), use, queue, turn))
            self._in_line += counts  # Until it runs again, or a newcomer could take the room that it was woken for.
            self.offer()
            try:
                await turn
            except asyncio.CancelledError:
                self.offer()
                raise
            finally:
                self._in_line -= counts
            in_turn = True

    def take(self, wanted: int, use: Use, queue: Queue) -> int:
        """As many slots as there is room for, up to `wanted`."""
        count = min(wanted, self.room(use, queue))
        self._held += count
        if use == "backlog":
            self._spare = 0
        self.offer()
        return count

    def give(self, count: int) -> None:
        self._held -= count
        self.offer()

    def lend(self, queue: Queue, change: int, foreign: int) -> None:
        """Count more or fewer slots as lent, and as lent by a job that waits for something foreign."""
        self._lent, self._foreign, self._spare = self._lent + change, self._foreign + foreign, 0
        self._lenders[queue] += change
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
        if first := min(filter(None, map(self._first_with_room, self._waiting.values())), default=None):
            self._waiting[first.use].remove(first)
            first.turn.set_result(None)
        elif self._foreign and self._lent == self._held and self._waiting["backlog"] and not self._trickle:
            pause = _STALLED * max(1, self._held - self._count + 1)
            self._trickle = asyncio.get_running_loop().call_later(pause, self._spare_one)

    def _first_with_room(self, waiting: deque[_Waiter]) -> _Waiter | None:
        while waiting and waiting[0].turn.done():
            waiting.popleft()
        for waiter in waiting:
            if not waiter.turn.done() and self.room(waiter.use, waiter.queue):
                return waiter
            if not (self._foreign and waiter.use == "backlog"):
                break  # Those behind it have no more room than it has.
        return None

    def _spare_one(self) -> None:
        self._trickle = None
        if self._lent == self._held and not self._spare:
            self._spare = 1
            self.offer()
