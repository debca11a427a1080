"""A channel's history, and reactions to its messages."""

from typing import Annotated, Any

from fastapi import Query
from msgspec import Struct

from relay_actors import Message

from ..responses import Json, gives
from ..routing import AsCaller, Name, PageSize, guarded_router

router = guarded_router("/api/channels", "channels")


class FoundMessages(Struct):
    """Oldest first. The id of the first is the `before` of the page of older ones."""

    items: list[Message[Any]]


class Reacted(Struct):
    reacted: bool


@router.get("/{name}/messages", responses=gives(FoundMessages))
async def search_messages(
    relay: AsCaller,
    name: Name,
    query: Annotated[str, Query(description="Words that each message must hold, in any case")] = "",
    sender: str | None = None,
    thread: str | None = None,
    before: str | None = None,
    limit: PageSize = 100,
) -> Json:
    """The latest messages that fit, with their reactions. The name's `#` may be left out."""
    found = await relay.channel(name).search(query, sender=sender, thread=thread, before=before, limit=limit)
    return Json(FoundMessages(found))


@router.put("/{name}/messages/{id}/reactions/{emoji}", responses=gives(Reacted))
async def add_reaction(relay: AsCaller, name: Name, id: Name, emoji: Name) -> Json:
    await relay.channel(name).react(id, emoji)
    return Json(Reacted(True))


@router.delete("/{name}/messages/{id}/reactions/{emoji}", responses=gives(Reacted))
async def remove_reaction(relay: AsCaller, name: Name, id: Name, emoji: Name) -> Json:
    """Only the caller's own."""
    await relay.channel(name).react(id, emoji, remove=True)
    return Json(Reacted(False))
