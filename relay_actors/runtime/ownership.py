"""A worker's ownership of one agent or actor: its fenced commits, its inbox, and its time parked in memory."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Self

from ..model.events.entries import Fields
from ..model.limits import Limit
from ..model.results import Wait
from ..model.usage import Usage
from ..store.commands.base import StreamEntry, encode
from ..store.commands.ownership import Commit, Hold, InboxPage, Open, Opened
from ..store.heads import Head
from ..store.store import FOREVER
from .bill import Bill
from .dispatch.job import Job
from .draft import Draft
from .worker.state import WorkerState


class Ownership:
    """Callers add to `draft`, and `commit` records all of it or none. Any commit raises `LeaseLost` once it is over.

    `inbox` has the entries that commits have brought, and `unread` says that a hint has told of more.
    """

    def __init__(self, worker: WorkerState, job: Job, kind: str) -> None:
        self.worker, self.job, self.kind = worker, job, kind
        self.name = job.entry.subject
        self.inbox: deque[StreamEntry] = deque()
        self.unread = False
        self.hold: Hold | None = None
        self.unwinding: set[asyncio.Task[None]] = set()  # steps that have been cancelled
        self.behind = False  # The inbox has more pages; a new owner would begin again at the first.
        self.cancelled: set[str] = set()  # Calls to an actor that have been cancelled since it was opened.
        self.before_commit: Callable[[Commit], None] | None = None
        self.draft = Draft()
        self.limits: tuple[Limit, ...] = ()  # those of its kind
        self.bill: Bill | None = None  # Made when a step first uses something.
        self._ended = False
        self._seen = "0-0"
        self._tenant: str | None = None
        self._commits = 0
        self._woken = False
        self._sleeping: asyncio.Future[None] | None = None
        self._sleep_ends: float | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = 0.0

    @property
    def leaving(self) -> bool:
        """Whether it is to begin nothing more here, and to let go."""
        return self.worker.draining or self.hold is not None

    @cached_property
    def own_permit(self) -> asyncio.Lock:
        return asyncio.Lock()

    def __enter__(self) -> Self:
        self.worker.mail_hearers.setdefault(self.name, []).append(self._hear)
        return self

    def __exit__(self, *_: object) -> None:
        self._ended = True
        if self.bill:
            self.bill.close()
        if self._alarm:
            self._alarm.cancel()
            self._alarm = None
        hearers = self.worker.mail_hearers[self.name]
        hearers.remove(self._hear)
        if not hearers:
            del self.worker.mail_hearers[self.name]

    async def open(self, deadline: int | None = None, retention: int | None = None) -> Opened:
        """Become the owner. The arguments are its kind's, for an agent whose spawner did not know them."""
        command = Open(
            agent=self.name,
            kind=self.kind,
            entry=self.job.entry.id,
            worker=self.worker.id,
            pid=os.getpid(),
            deadline=deadline,
            retention=retention,
        )
        opened = await self.job.shard.submit(command, FOREVER)
        self._take_in(opened.inbox)
        self._tenant = opened.head.tenant if self.worker.store.archive.id else None
        return opened

    def charge(self, head: Head, usage: Usage, frees: Iterable[str] = (), model: str | None = None) -> None:
        """Have a step's usage counted, whatever becomes of the step or of the agent."""
        self.bill = self.bill or Bill(self.worker.store, self.worker.id, self.name, head)
        self.bill.add(usage, frees, model)
        if self._ended:
            self.bill.close()
        self.wake()

    @property
    def dirty(self) -> bool:
        """Whether there is anything to commit."""
        return self.draft.dirty or bool(self.bill and self.bill.due)

    async def block(self, details: Fields, cause: str, recording: bool = False) -> None:
        """Let go of it until someone resumes it. Code that does not fit the log is not `recording` anything else."""
        if not recording:
            self.draft.take()
        self.draft.append({"type": "agent.blocked", **details}, public=True)
        await self.commit("blocked", waiting_on=encode([Wait("resume", cause)]).decode(), disown=True)

    async def commit(
        self, state: str, *, waiting_on: str | None = None, idle: bool = False, disown: bool = False
    ) -> str:
        """Gives the state that it is now in, which is "queued" if there was mail to stop it parking."""
        commit, self.unread = self.draft.take(), False
        self._commits += 1
        if self.cancelled and not self.inbox:
            self.cancelled.clear()  # Redis no longer has them, so no later page will.
        commit.agent, commit.entry, commit.worker = self.name, self.job.entry.id, self.worker.id
        commit.kind, commit.number, commit.seen, commit.tenant = self.kind, self._commits, self._seen, self._tenant
        now_in = commit.state = "queued" if state == "parked" and self.inbox else state
        commit.waiting_on, commit.idle, commit.disown, commit.handover = waiting_on, idle, disown, self.worker.draining
        commit.charge = self.bill.take() if self.bill else None
        if commit.exit:
            commit.offer = self.job.make_way()
        if self.before_commit:
            self.before_commit(commit)
        if news := await self.job.shard.submit(commit, FOREVER):
            now_in, self.hold = news.state, news.hold
            self._take_in(news.inbox)
        else:
            self.behind, self.hold = False, None
        if self.bill:
            self.bill.sent = None
        if self.job.end_isolation and (commit.advanced or state != "running"):
            self.job.end_isolation()
        return now_in

    def wake(self) -> None:
        """End the present or the next `sleep`."""
        self._woken = True
        if self._sleeping and not self._sleeping.done():
            self._sleeping.set_result(None)

    async def sleep(self, timeout: float | None) -> bool:
        """Wait to be woken. False if the time ran out."""
        if not self._woken:
            loop = self.worker.store.loop
            self._sleeping = loop.create_future()
            self._sleep_ends = None if timeout is None else loop.time() + timeout
            self._set_alarm()
            await self._sleeping
        woken, self._woken = self._woken, False
        return woken

    async def park(self, waiting_on: str | None = None, *, idle: bool, idle_later: bool, linger: float) -> bool:
        """Give up the slot and the permits, and wait in memory. True if woken; False once it has been let go.

        It counts as `idle` at once, or as `idle_later` when it leaves memory after `linger` seconds.
        """
        self._woken = False
        if not self.leaving and linger:
            if await self.commit("parked", waiting_on=waiting_on, idle=idle) != "parked":
                return True
            self.job.allocation.leave()
            if not self.hold and await self.sleep(linger) and not self.worker.draining:
                return True
        await self.commit("parked", waiting_on=waiting_on, idle=idle_later, disown=True)
        return False

    async def reallocate(self) -> bool:
        """False if it came to be `leaving` first."""
        allocation = self.job.allocation
        if not allocation.held and not self.hold:
            retaking = asyncio.ensure_future(allocation.retake())
            retaking.add_done_callback(lambda _: self.wake())
            try:
                while not retaking.done() and not self.leaving:
                    await self.sleep(None)
                    # The news may be a pause. It could wait for its permit for good, so it must not miss that.
                    if self.unread and not self.behind and await self.commit("queued") == "exited":
                        break
            finally:
                retaking.cancel()
            if retaking.done():
                retaking.result()
        return allocation.held

    def _hear(self, cancelled: str | None = None) -> None:
        if cancelled:
            self.cancelled.add(cancelled)
        else:
            self.unread = True
            self.wake()

    def _set_alarm(self) -> None:
        """Most sleeps are cut short, so an alarm is left to ring early rather than set afresh for each."""
        if self._sleep_ends is not None and not (self._alarm and self._alarm_at <= self._sleep_ends):
            if self._alarm:
                self._alarm.cancel()
            self._alarm_at = self._sleep_ends
            self._alarm = self.worker.store.loop.call_at(self._alarm_at, self._ring)

    def _ring(self) -> None:
        self._alarm = None
        if self._sleeping and not self._sleeping.done():
            if self._sleep_ends == self._alarm_at:
                self._sleeping.set_result(None)
            else:
                self._set_alarm()

    def _take_in(self, page: InboxPage) -> None:
        self._seen = page.seen
        self.inbox += page.entries
        self.behind = page.more
        self.unread |= self.behind


class OverlappingOwnership(Ownership):
    """For an owner that goes on working while a commit is under way. Its commits take turns."""

    def __init__(self, worker: WorkerState, job: Job, kind: str) -> None:
        super().__init__(worker, job, kind)
        self._committing = asyncio.Lock()

    async def commit(
        self, state: str, *, waiting_on: str | None = None, idle: bool = False, disown: bool = False
    ) -> str:
        async with self._committing:
            return await super().commit(state, waiting_on=waiting_on, idle=idle, disown=disown)

    async def flush(self) -> None:
        async with self._committing:
            if self.draft.dirty:
                await super().commit("running")
