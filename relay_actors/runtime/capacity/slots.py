"""How much this process runs at once."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager

from ...client.scope import Lender
from ...store.clock import Clock
from ...store.queues import Queue


class Slots:
    """`Worker(concurrency=)`, first come first served.

    A handler that waits for a call, an agent or an event lends its slot out. Otherwise a worker full of callers would
    wait for ever on callees, or on what those call in turn. A queue that has handlers waiting may not borrow, or it
    would empty its whole backlog into this process, unless it is waited on itself, directly or through agents.
    """

    def __init__(self, count: int, clock: Clock) -> None:
        self._free, self._clock = count, clock
        self._lent = 0
        self._lending: Counter[Queue] = Counter()
        self._awaited: Counter[Queue | None] = Counter()
        self._callers: defaultdict[Queue, set[Queue]] = defaultdict(set)
        self._waiting: deque[tuple[Queue, asyncio.Future[None]]] = deque()

    def room(self, queue: Queue) -> int:
        if self._lent > 0 and (not self._lending[queue] or self._is_awaited(queue)):
            return self._free + self._lent
        return self._free

    def note_caller(self, caller: Queue, queue: Queue) -> None:
        """An agent of the queue `caller` gives work to `queue`. It is kept by kind, as a parked agent leaves memory."""
        if caller not in self._callers[queue]:
            self._callers[queue].add(caller)
            self.offer()

    def _is_awaited(self, queue: Queue) -> bool:
        reached = [queue]
        for each in reached:
            if self._awaited[each]:
                return True
            reached += [caller for caller in self._callers.get(each, ()) if caller not in reached]
        return False

    async def wait_for_room(self, queue: Queue) -> None:
        """Returns with room for at least one, which the caller takes or passes on with `offer`."""
        in_turn = not self._waiting
        while not (in_turn and self.room(queue)):
            turn = asyncio.get_running_loop().create_future()
            self._waiting.append((queue, turn))
            self.offer()
            try:
                await turn
            except asyncio.CancelledError:
                self.offer()
                raise
            in_turn = True

    def take(self, wanted: int, queue: Queue) -> list[bool]:
        """As many slots as there is room for, up to `wanted`: for each, whether it is borrowed."""
        count = min(wanted, self.room(queue))
        own = min(count, self._free)
        self._free, self._lent = self._free - own, self._lent - (count - own)
        self.offer()
        return [False] * own + [True] * (count - own)

    def give(self, borrowed: bool) -> None:
        if borrowed:
            self._lent += 1
        else:
            self._free += 1
        if self._waiting:
            self.offer()

    def offer(self) -> None:
        """Wake the first waiter that there is room for."""
        if self._free or self._lent > 0:
            for index, (queue, turn) in enumerate(self._waiting):
                if not turn.done() and self.room(queue):
                    del self._waiting[index]
                    turn.set_result(None)
                    break
        while self._waiting and self._waiting[0][1].done():
            self._waiting.popleft()

    def lender(self, own: Queue) -> Lender:
        """For one handler of the queue `own`. It has one slot to lend, however many things it waits for."""
        waits = 0

        @contextmanager
        def lend(queue: Queue | None) -> Iterator[None]:
            nonlocal waits

            def count(change: int) -> None:
                self._awaited[queue] += change
                self._lending[own] += change

            count(1)
            waits += 1
            self._lent += waits == 1
            self.offer()
            try:
                with self._clock.waiting():
                    yield
            finally:
                count(-1)
                waits -= 1
                self._lent -= waits == 0
                self.offer()

        return lend
