"""How a handle reaches its agent."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Protocol

import msgspec

from ...model.events.entries import Entry, Fields
from ...store import keys
from ...store.commands.agents import Watch
from ...store.commands.base import Command, Effect, Reply
from ...store.logs import Identity, read_head, read_log, weave
from ...store.store import FOREVER, Store
from ...store.transport.waiters import log_topic, milestone_topic
from ..scope import Scope
from ..waiting import Wait

_decode_entry = msgspec.json.Decoder(Fields).decode


class AgentPort(Protocol):
    """Directly, or through the log of the agent that holds the handle."""

    async def milestone(self, what: str, timeout: float | None) -> Fields | None:
        """The entry that ends a wait for `what`, with its `position`; None if the time ran out."""

    def pages(self, after: str | None, follow: bool, children: bool) -> AsyncIterator[list[Entry]]: ...

    async def head(self) -> Fields: ...

    async def run(self, command: Effect, description: object) -> Reply:
        """`description` is what tells this operation from others of its kind on a replay."""


class _MilestoneWait(Wait):
    __slots__ = ("_alarm", "_watch")

    async def entry(self, who: Identity, what: str, timeout: float | None, scope: Scope) -> Fields | None:
        self._watch = Watch(agent=who.name, generation=who.generation, what=what, waiter=self._store.id)
        self._alarm: asyncio.TimerHandle | None = None
        topic = milestone_topic(what, who.name, who.generation)
        try:
            entry = await self.run(self._watch, topic, timeout, scope, keys.ready(who.kind))
        finally:
            if self._alarm:
                self._alarm.cancel()
        return None if entry is None else _decode_entry(entry)

    def _read_again(self) -> Command:
        return self._watch

    def _answer_in(self, reply: Reply) -> str | None:
        _, entry, *until_deadline = reply
        if until_deadline:
            # With no worker to fire the deadline's timer, the read at that moment does it.
            if self._alarm:
                self._alarm.cancel()
            self._alarm = self._store.loop.call_later(int(until_deadline[0]) / 1000, self._hear, "")
        return entry or None


class DirectAgent:
    def __init__(self, store: Store, scope: Scope, who: Identity) -> None:
        self._store, self._scope, self._who = store, scope, who

    async def milestone(self, what: str, timeout: float | None) -> Fields | None:
        return await _MilestoneWait(self._store).entry(self._who, what, timeout, self._scope)

    async def pages(self, after: str | None, follow: bool, children: bool) -> AsyncIterator[list[Entry]]:
        pages = weave(self._store, self._who, after, follow) if children else self._own_pages(after, follow)
        with self._scope.waiting_on(keys.ready(self._who.kind)):
            async with aclosing(pages):
                async for page in pages:
                    yield page

    async def _own_pages(self, after: str | None, follow: bool) -> AsyncGenerator[list[Entry]]:
        position, patience = after and after.partition("@")[0], None
        grew = asyncio.Event()
        with self._store.waiters.hearing(log_topic(self._who.name), lambda _: grew.set()):
            while True:
                grew.clear()
                entries, status, _ = await read_log(self._store, self._who, position, follow, patience)
                if entries:
                    position = entries[-1].position
                    yield entries
                if status == "end" or (status == "wait" and not follow):
                    return
                if status == "wait":
                    patience = FOREVER
                    await grew.wait()

    async def head(self) -> Fields:
        return await read_head(self._store, self._who.name)

    async def run(self, command: Effect, description: object) -> Reply:
        return await self._store.run(command)
