"""The tools on a channel's history, for a process and for an assistant alike."""

from collections.abc import Awaitable, Callable
from typing import Any

from relay_actors import Channel

from ..tool_schemas import arguments
from .catalog_tools import TEXT
from .tools import ServedTool

_CHANNEL = TEXT | {"description": "Such as #crew"}


def channel_tools(open_channel: Callable[[str], Awaitable[Channel]]) -> list[ServedTool]:
    """`open_channel` refuses a channel that is not the caller's to use."""

    async def search(channel: str, query: str = "", **options: Any) -> Any:
        found = await (await open_channel(channel)).search(query, **options)
        return {
            "messages": [
                {
                    "message_id": each.id,
                    "from": each.sender.name,
                    "at": each.at.isoformat(),
                    "data": each.data,
                    "reactions": {emoji: list(names) for emoji, names in each.reactions.items()},
                }
                for each in found
            ]
        }

    async def react(channel: str, message_id: str, emoji: str, remove: bool = False) -> Any:
        await (await open_channel(channel)).react(message_id, emoji, remove=remove)
        return {"reacted": not remove}

    return [
        ServedTool(
            "search_messages",
            "Find the latest messages of a channel that hold every word of the query, or with none the latest of all.",
            arguments(
                "channel",
                channel=_CHANNEL,
                query={"type": "string"},
                sender=TEXT,
                before=TEXT | {"description": "A message_id, to get older ones"},
                limit={"type": "integer", "minimum": 1, "maximum": 100, "default": 20},
            ),
            search,
        ),
        ServedTool(
            "react_to_message",
            "Add your reaction to a channel's message, or remove it. It wakes nobody.",
            arguments(
                "channel",
                "message_id",
                "emoji",
                channel=_CHANNEL,
                message_id=TEXT,
                emoji=TEXT,
                remove={"type": "boolean", "default": False},
            ),
            react,
        ),
    ]
