"""A channel, from outside."""

import asyncio
from typing import Any

from ...model.errors import AgentExited
from ...model.events.entries import message_in, raw_json
from ...model.events.predicates import Named, name_of
from ...model.results import Message
from ...store.commands.agents import ReadHead
from ...store.commands.base import PAGE
from ...store.commands.messaging import Join, Leave, ReadMembers
from ...store.logs import read_head
from ...store.store import Store
from ...store.streams import read_channel
from ..requests import thread_of


class Channel:
    """Each member gets every message that others send to the channel after it joined. Send with `Relay.send`."""

    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self.name = name

    async def join(self, agent: str | Named) -> None:
        """Add a living agent, until it leaves or exits."""
        name = name_of(agent)
        head = await read_head(self._store, name)
        if head.state == "exited":
            raise AgentExited(f"the agent {name!r} has exited, and cannot join {self.name}")
        await self._store.submit(Join(channel=self.name, agent=name, generation=head.generation))

    async def leave(self, agent: str | Named) -> None:
        """Remove a member. It keeps the messages that it already has."""
        name = name_of(agent)
        head = await read_head(self._store, name)
        await self._store.submit(Leave(channel=self.name, agent=name, generation=head.generation))

    async def members(self) -> list[str]:
        """The names of the living members, sorted."""
        listed = await self._store.submit(ReadMembers(channel=self.name))
        heads = await asyncio.gather(*(self._store.submit(ReadHead(agent=name)) for name, _ in listed))
        return sorted(
            name
            for (name, generation), head in zip(listed, heads, strict=True)
            if head and head.generation == generation and head.state != "exited"
        )

    async def history(
        self, *, limit: int = 100, thread: str | Message[Any] | None = None, before: str | Message[Any] | None = None
    ) -> list[Message[Any]]:
        """The latest `limit` messages, oldest first: of one thread if given, and older than the message `before`."""
        if not isinstance(limit, int) or limit < 1:
            raise ValueError(f"limit must be a whole number, 1 or more, got {limit!r}")
        shard, root = self._store.shard_named(self.name), thread_of(thread)
        skip_to = before.id if isinstance(before, Message) else before
        found: list[Message[Any]] = []
        async for _, fields in read_channel(shard, self.name, PAGE if root or skip_to else limit):
            if skip_to:
                skip_to = None if fields["message_id"] == skip_to else skip_to
            elif root is None or root in (fields["message_id"], fields.get("thread")):
                found.append(message_in(fields, raw_json(fields["data"])))
                if len(found) == limit:
                    break
        return found[::-1]

    def __repr__(self) -> str:
        return f"Channel({self.name!r})"
