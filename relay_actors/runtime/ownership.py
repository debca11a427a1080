"""A worker's ownership of one agent or actor: its fenced commits, its inbox, and its time parked in memory."""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from typing import Any, Self

import msgspec

from ..model.events.entries import Fields
from ..store.commands.base import OK, Effect, flatten, pairs
from ..store.commands.ownership import Commit, LogEntry, Open
from ..store.commands.reads import PAGE
from ..store.store import FOREVER
from .worker.lease import owned
from .worker.state import Job, Site

_BLANK = Commit()


class Tenure:
    """Callers add to `draft`, and `commit` records all of it or none."""

    def __init__(self, site: Site, job: Job, kind: str) -> None:
        self.site, self.job, self.kind = site, job, kind
        self.name = job.fields.get("agent", "")
        self.inbox: deque[tuple[str, Fields]] = deque()
        self.unread = False
        self.behind = False  # The inbox has more pages; a new owner would begin again at the first.
        self.before_commit: Callable[[Commit], None] | None = None
        self.draft = Commit()
        self._seen = "0-0"
        self._commits = 0
        self._stirred = False
        self._resting: asyncio.Future[None] | None = None
        self._rest_ends: float | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = 0.0

    def __enter__(self) -> Self:
        self.site.mail_hearers.setdefault(self.name, []).append(self._hear)
        return self

    def __exit__(self, *_: object) -> None:
        if self._alarm:
            self._alarm.cancel()
            self._alarm = None
        hearers = self.site.mail_hearers[self.name]
        hearers.remove(self._hear)
        if not hearers:
            del self.site.mail_hearers[self.name]

    @property
    def dirty(self) -> bool:
        return self.draft != _BLANK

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
        _, head, log, seen, inbox, snapshot = owned(await self.job.shard.submit(command, FOREVER))
        self._take_in(seen, inbox)
        return pairs(head), log, pairs(snapshot)

    def append(self, fields: Fields, public: bool = False) -> None:
        self.draft.entries.append(LogEntry(flatten(fields), public))

    def emit(self, effect: Effect) -> None:
        self.draft.effects.append(msgspec.json.encode(effect).decode())

    def discard_draft(self) -> None:
        self.draft = Commit()

    async def commit(
        self, state: str, *, waiting_on: str | None = None, idle: bool = False, disown: bool = False
    ) -> str:
        """Gives the state that it is now in, which is "queued" if there was mail to stop it parking."""
        commit, self.draft, self.unread = self.draft, Commit(), False
        self._commits += 1
        commit.agent, commit.entry, commit.worker = self.name, self.job.entry, self.site.worker
        commit.number, commit.seen = self._commits, self._seen
        now_in = commit.state = "queued" if state == "parked" and self.inbox else state
        commit.waiting_on, commit.idle, commit.disown, commit.handover = waiting_on, idle, disown, self.site.draining
        if self.before_commit:
            self.before_commit(commit)
        if (reply := await self.job.shard.submit(commit, FOREVER)) is OK:
            self.behind = False
        else:
            _, now_in, seen, inbox = owned(reply)
            self._take_in(seen, inbox)
        if self.job.acquit and (commit.advanced or state != "running"):
            self.job.acquit()
        return now_in

    def stir(self) -> None:
        """End the present or the next `rest`."""
        self._stirred = True
        if self._resting and not self._resting.done():
            self._resting.set_result(None)

    async def rest(self, timeout: float | None) -> bool:
        """Wait to be stirred. False if the time ran out."""
        if not self._stirred:
            loop = self.site.store.loop
            self._resting = loop.create_future()
            self._rest_ends = None if timeout is None else loop.time() + timeout
            self._set_alarm()
            await self._resting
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

    def _set_alarm(self) -> None:
        """Most rests are cut short, so an alarm is left to ring early rather than set afresh for each."""
        if self._rest_ends is not None and not (self._alarm and self._alarm_at <= self._rest_ends):
            if self._alarm:
                self._alarm.cancel()
            self._alarm_at = self._rest_ends
            self._alarm = self.site.store.loop.call_at(self._alarm_at, self._ring)

    def _ring(self) -> None:
        self._alarm = None
        if self._resting and not self._resting.done():
            if self._rest_ends == self._alarm_at:
                self._resting.set_result(None)
            else:
                self._set_alarm()

    def _take_in(self, seen: str, entries: list[Any]) -> None:
        self._seen = seen
        for position, flat in entries:
            self.inbox.append((position, pairs(flat)))
        self.behind = len(entries) == PAGE
        self.unread |= self.behind


class OverlappingTenure(Tenure):
    """For an owner that goes on working while a commit is under way. Its commits take turns."""

    def __init__(self, site: Site, job: Job, kind: str) -> None:
        super().__init__(site, job, kind)
        self._committing = asyncio.Lock()

    async def commit(
        self, state: str, *, waiting_on: str | None = None, idle: bool = False, disown: bool = False
    ) -> str:
        async with self._committing:
            return await super().commit(state, waiting_on=waiting_on, idle=idle, disown=disown)

    async def flush(self) -> None:
        async with self._committing:
            if self.dirty:
                await super().commit("running")
