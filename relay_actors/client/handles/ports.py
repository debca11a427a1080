"""How a handle reaches its agent."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Protocol

import msgspec
from msgspec.structs import replace

from ...model.durations import seconds
from ...model.errors import NotFound
from ...model.events.entries import Entry, Fields
from ...store.commands.agents import Release, StopTurn, Watch, Watched
from ...store.commands.control import CancelAgent, Pause
from ...store.commands.messaging import Send
from ...store.heads import Head, Identity
from ...store.logs import follow_log, read_archived_milestone, read_head
from ...store.outbox import drain_all
from ...store.store import Store
from ...store.transport.waiters import milestone_topic
from ..control import until_quiet
from ..scope import Awaited, marked, waiting_on
from ..waiting import BaseWait

_decode_entry = msgspec.json.Decoder(Fields).decode


class AgentPort(Protocol):
    """Directly, or through the log of the agent that holds the handle."""

    async def milestone(self, what: str, timeout: float | None) -> Fields | None:
        """The entry that ends a wait for `what`, with its `position`; None if the time ran out."""

    def pages(self, after: str | None, follow: bool, children: bool) -> AsyncIterator[list[Entry]]: ...

    async def head(self) -> Head: ...

    async def send(self, command: Send) -> None: ...

    async def release(self, command: Release) -> bool: ...

    async def pause(self, command: Pause, timeout: float | None) -> bool: ...

    async def cancel(self, command: CancelAgent) -> bool: ...

    async def stop_turn(self, command: StopTurn) -> bool: ...


class _MilestoneWait(BaseWait):
    __slots__ = ("_alarm", "_is_own", "_watch")

    async def entry(self, who: Identity, what: str, timeout: float | None, is_own: bool) -> Fields | None:
        self._is_own = is_own
        watch = Watch(agent=who.name, generation=who.generation, what=what, waiter=self._store.id)
        self._watch = marked(watch, self._store)
        self._alarm: asyncio.TimerHandle | None = None
        topic = milestone_topic(what, who.name, who.generation)
        try:
            entry = await self.run(self._watch, topic, timeout)
        finally:
            if self._alarm:
                self._alarm.cancel()
        return None if entry is None else _decode_entry(entry)

    def _awaited(self) -> Awaited:
        """Any other milestone can come while the agent waits for something."""
        needs_it_to_go_on = self._watch.what not in ("idle", "ready")
        agent = self._watch.agent if needs_it_to_go_on else None
        return Awaited(agent=agent, foreign=not self._is_own, fail=self.set_exception)

    def _read_again(self) -> Watch:
        return self._watch

    def _leaving(self) -> Watch | None:
        """Each request has a wait of its own. A process is listed only once for any other."""
        return replace(self._watch, leaving=True) if self._watch.what.startswith("reply:") else None

    def _answer_in(self, result: Watched) -> str | None:
        if result.until_deadline is not None:
            # With no worker to fire the deadline's timer, the read at that moment does it.
            if self._alarm:
                self._alarm.cancel()
            self._alarm = self._store.loop.call_later(result.until_deadline, self._hear, "")
        return result.entry


class DirectAgent:
    """An agent as a client reaches it. `created` says that this client spawned it."""

    def __init__(self, store: Store, who: Identity, created: bool) -> None:
        self._store, self._who, self._created = store, who, created

    async def milestone(self, what: str, timeout: float | None) -> Fields | None:
        try:
            return await _MilestoneWait(self._store).entry(self._who, what, timeout, self._created)
        except NotFound:
            return await read_archived_milestone(self._store, self._who, what)

    async def pages(self, after: str | None, follow: bool, children: bool) -> AsyncIterator[list[Entry]]:
        async with aclosing(follow_log(self._store, self._who, after, follow, children)) as pages:
            while True:
                with waiting_on(Awaited(agent=self._who.name, foreign=not self._created), self._store):
                    page = await anext(pages, None)
                if page is None:
                    return
                yield page

    async def head(self) -> Head:
        return await read_head(self._store, self._who.name)

    async def send(self, command: Send) -> None:
        await self._store.send(marked(command, self._store))

    async def stop_turn(self, command: StopTurn) -> bool:
        await self._store.namespace.require_upgrade("Stopping a turn")
        return await self._store.submit(command)

    async def pause(self, command: Pause, timeout: float | None) -> bool:
        await self._store.namespace.require_upgrade("pause")
        await self._store.submit(command)
        with waiting_on(Awaited(foreign=True), self._store):
            return await until_quiet(self._store, command.agent, command.generation, timeout)

    async def cancel(self, command: CancelAgent) -> bool:
        await self._store.namespace.require_upgrade("cancel")
        return await self._store.submit(command)

    async def release(self, command: Release) -> bool:
        was_alive, unattended = await self._store.submit(command)
        if unattended and self._store.namespace.is_upgraded:
            timeout = seconds(self._store.settings.unavailable_after, "unavailable_after")
            await drain_all(self._store.whole.shards, timeout)
        return was_alive
