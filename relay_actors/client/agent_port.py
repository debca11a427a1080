"""How a handle reaches its agent."""

import asyncio
from collections.abc import AsyncIterator
from typing import Protocol

import msgspec

from ..model.entries import Entry, Fields
from ..store import keys
from ..store.commands.agents import Watch
from ..store.commands.base import Effect, Reply
from ..store.store import FOREVER, Store
from ..store.waiters import Hint
from .logs import Identity, read_head, read_log
from .scope import Scope
from .tree import weave
from .waiting import wait_until


class AgentPort(Protocol):
    """Directly, or through the log of the agent that holds the handle."""

    async def milestone(self, what: str, timeout: float | None) -> Fields | None:
        """The entry that ends a wait for `what`, with its `position`; None if the time ran out."""

    def pages(self, after: str | None, follow: bool, children: bool) -> AsyncIterator[list[Entry]]: ...

    async def head(self) -> Fields: ...

    async def run(self, command: Effect, description: object) -> Reply:
        """`description` is what tells this operation from others of its kind on a replay."""


class DirectAgent:
    def __init__(self, store: Store, scope: Scope, who: Identity) -> None:
        self._store, self._scope, self._who = store, scope, who
        self._topic = "agent\t" + who.name

    async def milestone(self, what: str, timeout: float | None) -> Fields | None:
        store = self._store
        watch = Watch(agent=self._who.name, generation=self._who.generation, what=what, waiter=store.id)
        alarm: asyncio.TimerHandle | None = None

        async def read(patience: float | None) -> Fields | None:
            nonlocal alarm
            match await store.run(watch, patience):
                case [_, entry]:
                    return msgspec.json.decode(entry, type=Fields)
                case [_, _, until_deadline]:
                    # With no worker to fire the deadline's timer, the read at that moment does it.
                    if alarm:
                        alarm.cancel()
                    alarm = store.loop.call_later(int(until_deadline) / 1000, store.waiters.hear, self._topic)
            return None

        try:
            with self._scope.lend(keys.ready(self._who.kind)):
                return await wait_until(self._hint(), read(None), lambda _: read(FOREVER), timeout)
        except TimeoutError:
            return None
        finally:
            if alarm:
                alarm.cancel()

    async def pages(self, after: str | None, follow: bool, children: bool) -> AsyncIterator[list[Entry]]:
        if children:
            async for page in weave(self._store, self._who, after, follow):
                yield page
            return
        position, patience = after and after.partition("@")[0], None
        with self._hint() as hint, self._scope.lend(keys.ready(self._who.kind)):
            while True:
                entries, status, _ = await read_log(self._store, self._who, position, follow, patience)
                if entries:
                    position = entries[-1].position
                    yield entries
                if status == "end" or (status == "wait" and not follow):
                    return
                if status == "wait":
                    patience = FOREVER
                    await hint.wait()

    async def head(self) -> Fields:
        return await read_head(self._store, self._who.name)

    async def run(self, command: Effect, description: object) -> Reply:
        return await self._store.run(command)

    def _hint(self) -> Hint:
        return Hint(self._store.waiters, self._topic)
