"""Where a wait on a call or an agent is woken. It registers and reads in one command, then again at each hint."""

import asyncio
from abc import ABC, abstractmethod
from typing import Any

from ..model.errors import RelayError
from ..store.commands.base import Command
from ..store.store import FOREVER, Store
from .scope import Awaited, running_job

# However short the timeout, the first read gets this long, so that a wait on what has happened always sees it.
FIRST_READ = 1.0


class BaseWait(ABC):
    """One wait. It takes results and hints by callback, so the waiting task wakes once, with the answer."""

    __slots__ = ("_answer", "_heard", "_overdue", "_reading", "_registered", "_store", "_timer", "done")

    def __init__(self, store: Store) -> None:
        self._store = store
        self._answer: asyncio.Future[str | None] = store.loop.create_future()
        self.done = self._answer.done
        self._reading = self._registered = self._overdue = False
        self._heard: str | None = None
        self._timer: asyncio.TimerHandle | None = None

    @abstractmethod
    def _read_again(self) -> Command[Any]: ...

    @abstractmethod
    def _leaving(self) -> Command[Any] | None:
        """What takes this process off the list of waiters, when its last wait ends unanswered."""

    @abstractmethod
    def _answer_in(self, result: Any) -> str | None: ...

    @abstractmethod
    def _awaited(self) -> Awaited: ...

    async def run(self, first: Command[Any], topic: str, timeout: float | None) -> str | None:
        """The answer, or None if the time ran out."""
        store = self._store
        store.shard_for(first).post(first, self, None)
        self._reading = True
        store.waiters.add(topic, self._hear)
        if timeout is not None:
            self._timer = store.loop.call_later(timeout, self._time_is_up, FIRST_READ - timeout)
        answer = None
        try:
            if (job := running_job.get()) is None:
                return (answer := await self._answer)
            with job.waiting(self._awaited(), store):
                return (answer := await self._answer)
        finally:
            if store.waiters.remove(topic, self._hear) and answer is None and (leaving := self._leaving()):
                store.tell(leaving)
            if self._timer:
                self._timer.cancel()
                self._timer = None

    # As the `Receiver` of its commands

    def set_result(self, result: Any) -> None:
        self._reading, self._registered = False, True
        answer = self._answer_in(result)
        heard, self._heard = self._heard, None
        if answer or heard or self._overdue:
            self._answer.set_result(answer or heard or None)
        elif heard is not None:
            self._hear("")

    def set_exception(self, error: Exception) -> None:
        if not self._answer.done():
            self._answer.set_exception(error)

    def _hear(self, body: str) -> None:
        if self._answer.done():
            return
        if self._reading:
            # Hints come on another connection, and the command that is under way may yet be refused.
            self._heard = body or self._heard or ""
        elif body:
            self._answer.set_result(body)
        else:
            self._reading, command = True, self._read_again()
            try:
                self._store.shard_for(command).post(command, self, FOREVER)
            except RelayError as error:
                self._answer.set_exception(error)

    def _time_is_up(self, grace: float) -> None:
        self._overdue = True
        if grace > 0 and not self._registered:
            self._timer = self._store.loop.call_later(grace, self._time_is_up, 0)
        elif not self._answer.done():
            self._answer.set_result(None)
