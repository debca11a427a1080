"""Commands that move effects from outboxes and timers to their shards."""

from collections.abc import Sequence

import msgspec

from . import agents, calls, messaging
from .base import Command, Effect, OnAgent

_EFFECTS: dict[str, type[Effect]] = {
    "invoke": calls.Invoke,
    "cancel": calls.Cancel,
    "spawn": agents.Spawn,
    "release": agents.Release,
    "watch": agents.Watch,
    "unwatch": agents.Unwatch,
    "send": messaging.Send,
    "join": messaging.Join,
    "leave": messaging.Leave,
    # These are made in Lua; of each, only what it acts on is needed here.
    "due": calls.OnCall,
    **dict.fromkeys(("outcome", "timeout", "deadline", "expire", "orphans", "spend", "mail", "joined"), OnAgent),
}


def read_effect(text: str) -> Effect | None:
    """The command in an outbox entry or a timer, or None if this release cannot read it."""
    try:
        fields = msgspec.json.decode(text, type=dict)
        effect = _EFFECTS.get(str(fields.pop("type", None)))
        return msgspec.convert(fields, effect) if effect else None
    except msgspec.DecodeError:
        return None


class Sweep(Command, kw_only=True):
    """`delivered` is the last outbox entry that this worker has carried since its last sweep."""

    script = "workers/sweep"

    worker: str
    delivered: str | None = None
    carrying: bool = False
    census: bool = False


class Deliver(Command, kw_only=True):
    """An outbox entry has a `source` and a `position`, and `previous` is the one before it for the same shard."""

    script = "workers/deliver"

    effect: str
    touches: list[str]
    source: str | None = None
    position: str | None = None
    previous: str | None = None

    def keys(self) -> Sequence[str]:
        return self.touches
