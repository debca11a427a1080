"""Work that is suspected of crashing workers runs one piece at a time. lua/lib/crashes.lua passes the verdict."""

import asyncio
from collections.abc import Callable
from typing import Any

from ...store.commands.workers import NoteSuspect
from ...store.queues import Queue
from ...store.store import FOREVER
from ...store.transport.shard import Shard

_Suspect = tuple[Shard, Queue, str]


class CrashIsolation:
    """A suspect that outlives `timeout` lets the next begin, since it may be waiting for that very one."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._turn = asyncio.Lock()
        self._running: set[_Suspect] = set()

    async def begin(self, shard: Shard, queue: Queue, entry: str) -> Callable[[], None]:
        """Wait for the turn and note the start. Gives the function that ends its isolation."""
        suspect = shard, queue, entry
        await self._turn.acquire()
        has_turn = True

        def pass_turn() -> None:
            nonlocal has_turn
            if has_turn:
                has_turn = False
                self._turn.release()

        def end() -> None:
            timer.cancel()
            pass_turn()
            if suspect in self._running:
                self._running.remove(suspect)
                self._note(suspect, None)
                self._note_all()

        timer = asyncio.get_running_loop().call_later(self._timeout, pass_turn)
        self._running.add(suspect)
        try:
            await self._note_all()
        except BaseException:
            end()
            raise
        return end

    def _note_all(self) -> asyncio.Future[Any]:
        running = "alone" if len(self._running) == 1 else "shared"
        return asyncio.gather(*(self._note(suspect, running) for suspect in self._running), return_exceptions=True)

    def _note(self, suspect: _Suspect, running: str | None) -> asyncio.Future[Any]:
        shard, queue, entry = suspect
        return shard.submit(NoteSuspect(queue=queue, entry=entry, running=running), FOREVER)
