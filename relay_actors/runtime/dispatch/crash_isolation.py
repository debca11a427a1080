"""Work that is suspected of crashing workers starts one piece at a time. lua/lib/crashes.lua passes the verdict.

1. A call, an agent or a listener's event that was running in two crashes is a suspect. Everything that ran beside it
   twice is one too.
2. Each worker starts its suspects one at a time, those with the most crashes first. One that is still running after a
   lease lets the next begin. Only the suspect that started last is blamed for a crash.
3. Once it has been blamed, its worker finishes other jobs first, for up to a lease, and takes no backlog during its
   turn. The turn doubles with each crash, up to 16 leases.
4. A suspect is given up at its fifth crash or later if its worker ran nothing else, and at its twelfth in any case.

An agent's count returns to zero whenever it makes progress. For an actor, only the call at fault fails. A call that
runs for longer than 16 leases can still be given up, if new poison kills its worker twelve times running.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from ...store.commands.workers import SUSPECT, NoteSuspect
from ...store.queues import Queue
from ...store.store import FOREVER
from ...store.transport.shard import Shard
from ..capacity.slots import Slots

# Suspects come from several queues at once, and the likeliest must be among those that the first is chosen from.
_GATHERING = 0.05
_MOST_DOUBLINGS = 4


class _Suspect(Struct, eq=False):
    shard: Shard
    queue: Queue
    entry: str
    crashes: int
    turn: asyncio.Future[None]


class CrashIsolation:
    """The suspect with the most crashes goes first, and only the one that started last is blamed for the next.

    A turn lasts for `timeout`, doubled for each time that the suspect was blamed, since it may be waiting for the next
    in line. One that has been blamed gets the worker to itself meanwhile, as far as that can be done.
    """

    def __init__(self, slots: Slots, timeout: float) -> None:
        self._slots, self._timeout = slots, timeout
        self._waiting: list[_Suspect] = []
        self._has_turn: _Suspect | None = None
        self.running: list[_Suspect] = []
        self._noted: tuple[_Suspect, str] | None = None
        self._noting: asyncio.Future[None] | None = None

    async def begin(self, shard: Shard, queue: Queue, entry: str, crashes: int) -> Callable[[], None]:
        """Wait for the turn. Gives the function that ends its isolation. `review` must follow before it starts."""
        loop, timer = asyncio.get_running_loop(), None
        suspect = _Suspect(shard, queue, entry, crashes, loop.create_future())

        def end() -> None:
            if timer:
                timer.cancel()
            self._pass_turn(suspect)
            if suspect in self.running:
                self.running.remove(suspect)
                self.review()

        self._waiting.append(suspect)
        loop.call_later(_GATHERING, self._pass_turn, None)
        try:
            await suspect.turn
            if crashes > SUSPECT:
                self._slots.hold_backlog(True)
                await self._until_idle()
        except BaseException:
            end()
            raise
        timer = loop.call_later(self._timeout * 2 ** min(crashes - SUSPECT, _MOST_DOUBLINGS), self._pass_turn, suspect)
        self.running.append(suspect)
        return end

    def review(self) -> asyncio.Future[None] | None:
        """After other work has started or ended. Gives what to wait for, so that Redis knows before that work runs."""
        latest = (self.running[-1], "alone" if self._slots.jobs <= 1 else "shared") if self.running else None
        if latest != self._noted:
            if self._noted and not (latest and latest[0] is self._noted[0]):
                self._note(self._noted[0], None)
            if latest:
                self._note(*latest)
            self._noted = latest
        return self._noting

    def _note(self, suspect: _Suspect, running: str | None) -> None:
        if not suspect.shard.closed:
            command = NoteSuspect(queue=suspect.queue, entry=suspect.entry, running=running)
            self._noting = suspect.shard.submit(command, FOREVER)

    async def _until_idle(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._timeout):
                while self._slots.jobs:  # noqa: ASYNC110
                    await asyncio.sleep(_GATHERING)

    def _pass_turn(self, holder: _Suspect | None) -> None:
        if self._has_turn is not holder:
            return
        self._slots.hold_backlog(False)
        self._waiting = [suspect for suspect in self._waiting if not suspect.turn.done()]
        self._has_turn = max(self._waiting, key=lambda suspect: suspect.crashes, default=None)
        if self._has_turn:
            self._has_turn.turn.set_result(None)
