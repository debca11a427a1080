"""Finding messages in a channel's history, with their reactions. It is read a page at a time, from the newest."""

import asyncio
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self, TypedDict, Unpack
from unicodedata import normalize

from ...model.app.options import check_options
from ...model.errors import NotFound
from ...model.events.entries import Fields, message_in, raw_json
from ...model.events.predicates import Named, name_of_one
from ...model.results import Caller, Message
from ...store.commands.base import PAGE, StreamEntry
from ...store.commands.messaging import ReadReactions
from ...store.store import Store
from ...store.streams import read_channel
from ..requests import thread_of


class SearchOptions(TypedDict, total=False):
    """What `search` takes, on a `Channel` and on an agent's context."""

    sender: str | Caller | Named | None
    thread: str | Message[Any] | None
    before: str | Message[Any] | None
    limit: int


class Search(NamedTuple):
    words: list[str]
    sender: str | None
    thread: str | None
    before: str | None
    limit: int

    @classmethod
    def of(cls, query: str, **options: Unpack[SearchOptions]) -> Self:
        check_options("search", options, SearchOptions.__optional_keys__)
        if not isinstance(query, str):
            raise TypeError(f"a search takes the words to look for, as a string, got {query!r}")
        if not isinstance(limit := options.get("limit", 20), int) or limit < 1:
            raise ValueError(f"limit must be a whole number, 1 or more, got {limit!r}")
        sender, before = options.get("sender"), options.get("before")
        return cls(
            _folded(query).split(),
            None if sender is None else name_of_one(sender, "sender="),
            thread_of(options.get("thread")),
            before.id if isinstance(before, Message) else before,
            limit,
        )

    def selects(self, message: Fields) -> bool:
        if self.thread and self.thread not in (message["message_id"], message.get("thread")):
            return False
        if self.sender not in (None, message["sender"]):
            return False
        text = _folded("\n".join(_texts(raw_json(message["data"])))) if self.words else ""
        return all(word in text for word in self.words)


class Found(NamedTuple):
    """A message as it is stored. Agents' logs hold these."""

    fields: Fields
    reactions: dict[str, list[str]]

    def message(self) -> Message[Any]:
        reactions = {emoji: tuple(names) for emoji, names in self.reactions.items()}
        return replace(message_in(self.fields, raw_json(self.fields["data"])), reactions=reactions)


async def find(store: Store, channel: str, search: Search, most_bytes: float = math.inf) -> list[Found]:
    """The latest that fit, oldest first. The first is given whatever its size."""
    found: list[StreamEntry] = []
    skip_to, is_narrowed = search.before, search.words or search.sender or search.thread or search.before
    async for position, fields in read_channel(
        store.shard_named(channel), channel, PAGE if is_narrowed else search.limit
    ):
        if skip_to:
            skip_to = None if fields["message_id"] == skip_to else skip_to
        elif search.selects(fields):
            if (most_bytes := most_bytes - len(fields["data"])) < 0 and found:
                break
            found.append((position, fields))
            if len(found) == search.limit:
                break
    reactions = await asyncio.gather(*(store.submit(ReadReactions(channel=channel, position=at)) for at, _ in found))
    return [Found(fields, each) for (_, fields), each in zip(found, reactions, strict=True)][::-1]


async def position_of(store: Store, channel: str, message: str) -> str:
    """No index is kept, since every message would pay for it. Most reactions are to one of the latest."""
    async for position, fields in read_channel(store.shard_named(channel), channel, 32):
        if fields["message_id"] == message:
            return position
    raise NotFound(f"the history of {channel} has no message {message!r}")


def _texts(data: Any) -> Iterator[str]:
    """Keys are left out, since every message of a type has the same."""
    if isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from _texts(each)
    elif not isinstance(data, bool | None):
        yield str(data)


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold()
