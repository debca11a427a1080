"""The messages that an agent has not taken yet."""

from ...model.events.entries import message_in, raw_json
from ...model.results import Message
from ...store.store import Store
from ...store.streams import read_inbox


async def unread_messages(store: Store, agent: str, limit: int) -> list[Message]:
    if not isinstance(limit, int) or limit < 1:
        raise ValueError(f"limit must be a whole number, 1 or more, got {limit!r}")
    found: list[Message] = []
    async for _, fields in read_inbox(store.shard_named(agent), agent, None):
        if fields["type"] == "message":
            found.append(message_in(fields, raw_json(fields["data"])))
        if len(found) == limit:
            break
    return found
