"""How much this process runs at once."""

import asyncio
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager


class Slots:
    """`Worker(concurrency=)`, first come first served.

    A handler that waits for a call or an agent lends its slot to that work's queue. Otherwise a worker full of
    callers would wait for ever on callees that have no room.
    """

    def __init__(self, count: int) -> None:
        self._free = count
        self._lent: Counter[str] = Counter()
        self._waiting: deque[tuple[str, asyncio.Future[None]]] = deque()

    def room(self, queue: str) -> int:
        return self._free + max(0, self._lent[queue])

    async def wait_for_room(self, queue: str) -> None:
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

    def take(self, queue: str) -> bool:
        """Take one slot, which must be there. True if it is a borrowed one."""
        if self._free:
            self._free -= 1
            return False
        self._lent[queue] -= 1
        return True

    def give(self, queue: str, borrowed: bool) -> None:
        if borrowed:
            self._lent[queue] += 1
        else:
            self._free += 1
        if self._waiting:
            self.offer()

    def offer(self) -> None:
        """Wake the first waiter that there is room for."""
        if self._free or any(count > 0 for count in self._lent.values()):
            for index, (queue, turn) in enumerate(self._waiting):
                if not turn.done() and self.room(queue):
                    del self._waiting[index]
                    turn.set_result(None)
                    break
        while self._waiting and self._waiting[0][1].done():
            self._waiting.popleft()

    @contextmanager
    def lend(self, queue: str) -> Iterator[None]:
        self.give(queue, borrowed=True)
        try:
            yield
        finally:
            self._lent[queue] -= 1
