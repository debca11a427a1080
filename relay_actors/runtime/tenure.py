"""A worker's ownership of one agent or actor: its fenced commits, its inbox, and its time parked in memory."""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from typing import Any, Self

import msgspec

from ..model.entries import Fields
from ..store.commands.base import Effect, Reply, flatten, pairs
from ..store.commands.ownership import Commit, LogEntry, Open
from ..store.commands.streams import PAGE
from ..store.store import FOREVER, accepted
from .lease import LeaseLost
from .site import Job, Site


class Tenure:
    """Callers add to `draft`, and `commit` records all of it or none."""

    def __init__(self, site: Site, job: Job, kind: str) -> None:
        self.site, self.job, self.kind = site, job, kind
        self.name = job.fields.get("agent", "")
        self.inbox: deque[tuple[str, Fields]] = deque()
        self.unread = False
        self.behind = False  # The inbox has more pages; a new owner would begin again at the first.
        self.before_commit: Callable[[Commit], None] | None = None
        self._blank = self._new_draft()
        self.draft = self._new_draft()
        self._seen = "0-0"
        self._commits = 0
        self._committing = asyncio.Lock()
        self._stirred = False
        self._resting: asyncio.Future[None] | None = None

    def __enter__(self) -> Self:
        self.site.mail_hearers.setdefault(self.name, []).append(self._hear)
        return self

    def __exit__(self, *_: object) -> None:
        hearers = self.site.mail_hearers[self.name]
        hearers.remove(self._hear)
        if not hearers:
            del self.site.mail_hearers[self.name]

    @property
    def dirty(self) -> bool:
        return self.draft != self._blank

    async def open(self, deadline: int | None, retention: int | None) -> tuple[Fields, list[Any], Fields]:
        """The head, the first page of the log, and the snapshot."""
        command = Open(
            agent=self.name,
            kind=self.kind,
            entry=self.job.entry,
            worker=self.site.worker,
            pid=os.getpid(),
            deadline=deadline,
            retention=retention,
        )
        _, head, log, seen, inbox, snapshot = await self._send(command)
        self._take_in(seen, inbox)
        return pairs(head), log, pairs(snapshot)

    def append(self, fields: Fields, public: bool = False) -> None:
        self.draft.entries.append(LogEntry(flatten(fields), public))

    def emit(self, effect: Effect) -> None:
        self.draft.effects.append(msgspec.json.encode(effect).decode())

    def discard_draft(self) -> None:
        self.draft = self._new_draft()

    async def commit(
        self, state: str, *, waiting_on: str | None = None, idle: bool = False, disown: bool = False
    ) -> str:
        """Gives the state that it is now in, which is "queued" if there was mail to stop it parking."""
        async with self._committing:
            return await self._commit(state, waiting_on, idle, disown)

    async def flush(self) -> None:
        async with self._committing:
            if self.dirty:
                await self._commit("running", None, False, False)

    async def _commit(self, state: str, waiting_on: str | None, idle: bool, disown: bool) -> str:
        commit, self.draft, self.unread = self.draft, self._new_draft(), False
        self._commits += 1
        commit.number, commit.seen = self._commits, self._seen
        commit.state = "queued" if state == "parked" and self.inbox else state
        commit.waiting_on, commit.idle, commit.disown, commit.handover = waiting_on, idle, disown, self.site.draining
        if self.before_commit:
            self.before_commit(commit)
        _, *news = await self._send(commit)
        now_in, seen, inbox = news or (commit.state, commit.seen, [])
        self._take_in(seen, inbox)
        if self.job.acquit and (commit.advanced or state != "running"):
            self.job.acquit()
        return str(now_in)

    def stir(self) -> None:
        """End the present or the next `rest`."""
        self._stirred = True
        if self._resting and not self._resting.done():
            self._resting.set_result(None)

    async def rest(self, timeout: float | None) -> bool:
        """Wait to be stirred. False if the time ran out."""
        if not self._stirred:
            loop = self.site.store.loop
            resting = self._resting = loop.create_future()
            timer = None if timeout is None else loop.call_later(timeout, _end, resting)
            try:
                await resting
            finally:
                if timer:
                    timer.cancel()
        stirred, self._stirred = self._stirred, False
        return stirred

    async def park(self, waiting_on: str | None, idle: bool, idle_later: bool, linger: float) -> bool:
        """Give up the slot and the permits, and wait in memory. True if woken; False once it has been let go."""
        self._stirred = False
        if not self.site.draining and linger:
            if await self.commit("parked", waiting_on=waiting_on, idle=idle) != "parked":
                return True
            self.job.seat.leave()
            if await self.rest(linger) and not self.site.draining:
                return True
        await self.commit("parked", waiting_on=waiting_on, idle=idle_later, disown=True)
        return False

    async def retake_seat(self) -> bool:
        """False if the worker began to drain first."""
        seat = self.job.seat
        if not seat.held:
            retaking = asyncio.ensure_future(seat.retake())
            retaking.add_done_callback(lambda _: self.stir())
            try:
                while not retaking.done() and not self.site.draining:
                    await self.rest(None)
            finally:
                retaking.cancel()
            if retaking.done():
                retaking.result()
        return seat.held

    def _hear(self) -> None:
        self.unread = True
        self.stir()

    def _new_draft(self) -> Commit:
        return Commit(agent=self.name, entry=self.job.entry, worker=self.site.worker)

    def _take_in(self, seen: str, entries: list[Any]) -> None:
        self._seen = seen
        for position, flat in entries:
            self.inbox.append((position, pairs(flat)))
        self.behind = len(entries) == PAGE
        self.unread |= self.behind

    async def _send(self, command: Open | Commit) -> Reply:
        reply = await self.job.shard.submit(command, FOREVER)
        if reply[0] == "lease_lost":
            raise LeaseLost
        return accepted(reply)


def _end(resting: asyncio.Future[None]) -> None:
    if not resting.done():
        resting.set_result(None)
