"""A channel, from outside."""

import asyncio
from typing import Any, Self, Unpack

from msgspec import Struct

from ...model.errors import AgentExited
from ...model.events.predicates import Named, name_of
from ...model.names import channel_name, check_name
from ...model.results import Message
from ...store.commands.agents import ReadHead
from ...store.commands.messaging import Join, Leave, React, ReadMembers
from ...store.logs import read_head
from ...store.store import Store
from ..queries.history import Search, SearchOptions, find, position_of
from ..scope import Scope

_LONGEST_EMOJI = 64


class Reaction(Struct, frozen=True):
    """A reaction whose arguments have been checked."""

    channel: str
    message: str
    emoji: str
    remove: bool

    @classmethod
    def of(cls, channel: str | None, message: str | Message[Any], emoji: str, remove: bool) -> Self:
        if isinstance(message, Message):
            channel, message = channel or message.channel, message.id
        if channel is None:
            raise ValueError("only a message in a channel takes reactions: give one, or its id and channel=")
        if len(check_name(emoji, "a reaction")) > _LONGEST_EMOJI:
            raise ValueError(f"a reaction is an emoji or a word, of up to {_LONGEST_EMOJI} characters")
        return cls(channel_name(channel), check_name(message, "a message's id"), emoji, bool(remove))

    async def send(self, store: Store, scope: Scope) -> None:
        position = await position_of(store, self.channel, self.message)
        command = React(channel=self.channel, position=position, message_id=self.message, emoji=self.emoji, sender="")
        command.sender, command.sender_type, command.sender_kind = scope.stored()
        command.removed = "true" if self.remove else None
        await store.namespace.require_upgrade("A reaction")
        await store.submit(command)


class Channel:
    """Each member gets every message that others send to the channel after it joined. Send with `Relay.send`.

    An exit leaves every channel. `relay.retry` joins them again; a replacement under the same name does not.

    - Every member gets its own copy, so a send costs its size times the number of members.
    - A member whose inbox is full misses the message, which becomes a dead letter. The sender is not told.
    - A message takes up to 1,000 reactions, which go when it does, even if whoever reacted is deleted. Each change is a
      `message.reacted` event, and wakes no member.
    - There is no index: a search, or a reaction, reads the history from the newest message back. A page holds at most
      `max_payload_bytes` of data.
    """

    def __init__(self, store: Store, name: str, scope: Scope) -> None:
        self._store, self._scope = store, scope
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
        search = Search.of("", limit=limit, thread=thread, before=before)
        return [each.message() for each in await find(self._store, self.name, search)]

    async def search(self, query: str, **options: Unpack[SearchOptions]) -> list[Message[Any]]:
        """The latest 20 messages, or `limit`, that hold every word of `query` in any case, oldest first."""
        found = await find(self._store, self.name, Search.of(query, **options), self._store.settings.max_payload_bytes)
        return [each.message() for each in found]

    async def react(self, message: str | Message[Any], emoji: str, *, remove: bool = False) -> None:
        """Add this caller's reaction to a message in the history, or `remove` it. The same again changes nothing."""
        await Reaction.of(self.name, message, emoji, remove).send(self._store, self._scope)

    def __repr__(self) -> str:
        return f"Channel({self.name!r})"
